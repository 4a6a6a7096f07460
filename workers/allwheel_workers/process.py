"""A worker's process on its machine: its slot, its secrets, its parent and its siblings."""

import ctypes
import itertools
import os
import secrets
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from allwheel._api.workers import PARENT_VARIABLE
from allwheel._errors import InputError
from allwheel._file_locks import try_lock
from allwheel._signals import on_hang_up

_SECRETS = ("TOKEN", "ADMIN_TOKEN", "WORKER_TOKEN", "URL", "BROKER_URL", "DATABASE_URL")
_PR_SET_PDEATHSIG, _PR_SET_DUMPABLE = 1, 4


@dataclass(frozen=True)
class Slot:
    """A worker's name, id and folder, which it keeps across restarts."""

    id: str
    name: str
    jobs_dir: Path


@contextmanager
def take_slot(work_dir: Path, name: str) -> Iterator[Slot]:
    """The first that no running worker holds, so that none removes another's leftovers."""
    for number in itertools.count(1):
        folder = work_dir.resolve() / str(number)
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            file = (folder / "id").open("a+")
        except OSError as error:
            raise InputError(
                f"Cannot use the work folder ({error}). Name another in ALLWHEEL_WORK_DIR."
            ) from None
        with file:
            if not try_lock(file):
                continue
            if not file.tell():
                file.write(secrets.token_hex(6))
            file.seek(0)
            yield Slot(file.read(), name if number == 1 else f"{name}-{number}", folder / "jobs")
            return


def hide_secrets() -> None:
    """Keeps the farm's tokens and URLs from whatever this process starts."""
    for name in _SECRETS:
        os.environ.pop(f"ALLWHEEL_{name}", None)
    # /proc still has the environment that we started with. This closes it to unprivileged
    # processes of our user.
    ctypes.CDLL(None).prctl(_PR_SET_DUMPABLE, ctypes.c_ulong(0))


def end_with_parent() -> None:
    """For a worker that `serve` or `--jobs` started: if that is killed, this stops as on Ctrl-C."""
    if parent := os.environ.pop(PARENT_VARIABLE, None):
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGINT))
        if os.getppid() != int(parent):
            raise KeyboardInterrupt


def run_group(count: int, runner: str) -> int:
    """Does `allwheel worker --jobs N`, and returns its exit status.

    If one worker fails, the rest finish their jobs, so that a supervisor can start them all again.
    """
    command = [sys.executable, "-P", "-m", "allwheel", "worker", "--runner", runner]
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
    failure, running = 0, set(workers)
    while running:
        time.sleep(0.2)
        for worker in [each for each in running if each.poll() is not None]:
            running.remove(worker)
            if worker.returncode and not failure:
                failure = max(worker.returncode, 1)
                pass_on(signal.SIGTERM)
    return failure
