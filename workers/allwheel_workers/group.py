"""`allwheel worker --jobs N`: N workers that start and stop together."""

import os
import signal
import subprocess
import sys
import time

from allwheel._api.workers import PARENT_VARIABLE
from allwheel._signals import on_hang_up
from allwheel_workers.settings import hide_secrets


def run_group(count: int, arguments: list[str]) -> int:
    """Returns an exit status. If one worker fails the rest drain, so that a supervisor can start them all again."""
    command = [sys.executable, "-P", "-m", "allwheel", "worker", *arguments]
    environment = {**os.environ, PARENT_VARIABLE: str(os.getpid())}
    hide_secrets()
    workers = [
        subprocess.Popen(command, env=environment, start_new_session=True) for _ in range(count)
    ]

    def pass_on(number: int, _frame: object = None) -> None:
        for worker in workers:
            worker.send_signal(number)

    signal.signal(signal.SIGTERM, pass_on)
    signal.signal(signal.SIGINT, pass_on)
    on_hang_up(pass_on)
    failure = 0
    while None in (statuses := [worker.poll() for worker in workers]):
        if not failure and (failure := next(filter(None, statuses), 0)):
            pass_on(signal.SIGTERM)
        time.sleep(0.2)
    failure = failure or next(filter(None, statuses), 0)
    return 1 if failure < 0 else failure
