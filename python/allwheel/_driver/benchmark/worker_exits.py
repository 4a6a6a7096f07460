"""Starts with each Python in training, so that a worker leaves its profile however it ends.

multiprocessing ends a worker with os._exit or SIGTERM. Both now go through quick_exit: see
write_at_exit.c.
"""

import ctypes
import os
import signal
import sys

_terminated: list[int] = []


def _end_as_asked() -> None:
    """The parent must see the signal, and not an exit status."""
    for number in _terminated:
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)


_LAST_HANDLER = ctypes.CFUNCTYPE(None)(_end_as_asked)


def start() -> None:
    library = ctypes.PyDLL(None)
    # Registered first, it runs after every profile is written.
    library["__cxa_at_quick_exit"](_LAST_HANDLER, None)

    def terminate(number: int, _frame: object) -> None:
        _terminated.append(number)
        library.quick_exit(128 + number)

    def leave(status: int) -> None:
        # A pool ends its workers both ways at once, and the second must not cut the writing short.
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
        library.quick_exit(status)

    def catch_termination() -> None:
        if signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
            signal.signal(signal.SIGTERM, terminate)

    vars(os)["_exit"] = leave
    os.register_at_fork(after_in_child=catch_termination)
    if "--multiprocessing-fork" in sys.argv:
        catch_termination()
