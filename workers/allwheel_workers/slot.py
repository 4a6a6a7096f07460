"""A worker's place on its machine: a name, an id and a folder that it keeps across restarts."""

import itertools
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from allwheel._errors import InputError
from allwheel._file_locks import try_lock


@dataclass(frozen=True)
class Slot:
    id: str
    name: str
    jobs_dir: Path


@contextmanager
def take_slot(work_dir: Path, name: str) -> Iterator[Slot]:
    """The first that no running worker holds, so that workers on one machine never remove each other's leftovers."""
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
