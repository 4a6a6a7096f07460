"""Starts with each Python in training, so that a worker process leaves its profile however it ends.

multiprocessing ends a worker with os._exit or SIGTERM. Both now go through quick_exit: see write_at_exit.c.
"""

import ctypes
import os
import signal
import sys


def start() -> None:
    quick_exit = ctypes.PyDLL(None).quick_exit

    def catch_termination() -> None:
        if signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
            signal.signal(signal.SIGTERM, lambda number, _: quick_exit(128 + number))

    vars(os)["_exit"] = lambda status: quick_exit(status)
    os.register_at_fork(after_in_child=catch_termination)
    if "--multiprocessing-fork" in sys.argv:
        catch_termination()
