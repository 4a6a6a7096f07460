"""What jobs leave for later ones, and the removal of the least recently used.

For each thing, the folder has an entry and a lock file. A job shares that lock, and whatever measures or removes the
thing needs it alone.
"""

import hashlib
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Protocol

from pydantic import BaseModel, ByteSize, ValidationError

from allwheel._errors import UnavailableError
from allwheel._file_locks import try_lock
from allwheel._model.settings import BuilderSettings


class Shelf(Protocol):
    """One kind of thing."""

    @property
    def kind(self) -> str: ...

    @property
    def holds_project_caches(self) -> bool: ...

    def labelled(self, recorded: Sequence[str]) -> list[str]:
        """The names of those that are there. It may find more than the ledger has recorded."""

    def size(self, name: str) -> int: ...

    def remove(self, name: str) -> bool:
        """False if it stays, as one does that a container has."""


class _Entry(BaseModel):
    kind: str
    name: str
    used_at: float = 0
    size: int = 0
    is_measured: bool = False


class Ledger:
    def __init__(self, settings: BuilderSettings) -> None:
        self._settings = settings
        self._folder = settings.cache_dir.resolve() / "allwheel-ledger"
        self.owner = hashlib.sha256(os.fsencode(self._folder)).hexdigest()[:12]
        """In labels. Those who share an engine but no ledger cannot tell what the others use, so each has its own."""

    @contextmanager
    def using(self, shelf: Shelf, name: str, check: Callable[[], None]) -> Iterator[None]:
        """It is not removed meanwhile. `check` is called while this waits."""
        with ExitStack() as held:
            # A container needs no cache folder to build.
            with suppress(OSError):
                self._folder.mkdir(parents=True, exist_ok=True)
                while not held.enter_context(self._lock(shelf.kind, name, shared=True)):
                    check()
                    time.sleep(0.2)
                entry = self._entry(shelf.kind, name)
                entry.used_at, entry.is_measured = time.time(), False
                self._write(entry)
            yield

    def remove(self, shelf: Shelf, name: str) -> bool:
        """Unless a job uses it, or it lacks our label."""
        with suppress(OSError, UnavailableError), self._lock(shelf.kind, name) as is_free:
            if is_free and name in shelf.labelled([name]) and shelf.remove(name):
                self._forget(shelf.kind, name)
                return True
        return False

    def trim(self, shelves: Sequence[Shelf]) -> Iterator[str]:
        """Holds all on these shelves to the total limit. Yields a line for the log on whatever it does or cannot do."""
        self._folder.mkdir(parents=True, exist_ok=True)
        kept = []
        for shelf in shelves:
            for name in self._take_stock(shelf):
                try:
                    self._measure(shelf, name)
                except UnavailableError as error:
                    yield f"The {shelf.kind} {name} counts with its last known size: {error}"
                kept.append((shelf, self._entry(shelf.kind, name)))

        def is_overfull(shelf: Shelf, entry: _Entry) -> bool:
            return shelf.holds_project_caches and entry.size > self._settings.project_cache_limit

        total, limit = sum(entry.size for _, entry in kept), self._settings.total_cache_limit
        for shelf, entry in sorted(
            kept, key=lambda each: (not is_overfull(*each), each[1].used_at)
        ):
            if (total > limit or is_overfull(shelf, entry)) and self.remove(shelf, entry.name):
                total -= entry.size
                yield (
                    f"Removed the {shelf.kind} {entry.name}, of"
                    f" {ByteSize(entry.size).human_readable()}"
                )
        if total > limit:
            yield (
                f"The caches stay at {ByteSize(total).human_readable()}, past their limit, while"
                " they are in use"
            )

    def _take_stock(self, shelf: Shelf) -> list[str]:
        """Forgets what is gone or not ours."""
        entries = filter(None, map(_read, self._folder.glob("*.json")))
        recorded = [entry.name for entry in entries if entry.kind == shelf.kind]
        ours = shelf.labelled(recorded)
        for name in set(recorded).difference(ours):
            with self._lock(shelf.kind, name) as is_free:
                if is_free:
                    self._forget(shelf.kind, name)
        return ours

    def _measure(self, shelf: Shelf, name: str) -> None:
        """One that a job uses keeps its last size."""
        if self._entry(shelf.kind, name).is_measured:
            return
        with self._lock(shelf.kind, name) as is_free:
            # Another worker may have removed it, and measuring a volume would make it again, without our label.
            if is_free and name in shelf.labelled([name]):
                entry = self._entry(shelf.kind, name)
                entry.size, entry.is_measured = shelf.size(name), True
                self._write(entry)

    @contextmanager
    def _lock(self, kind: str, name: str, *, shared: bool = False) -> Iterator[bool]:
        with self._path(kind, name, ".lock").open("ab") as file:
            # Whoever forgot the thing has deleted the file that we opened.
            if try_lock(file, shared=shared) and os.fstat(file.fileno()).st_nlink > 0:
                yield True
                return
        yield False

    def _path(self, kind: str, name: str, suffix: str) -> Path:
        return (
            self._folder / f"{hashlib.sha256(f'{kind} {name}'.encode()).hexdigest()[:32]}{suffix}"
        )

    def _entry(self, kind: str, name: str) -> _Entry:
        return _read(self._path(kind, name, ".json")) or _Entry(kind=kind, name=name)

    def _write(self, entry: _Entry) -> None:
        unfinished = self._path(entry.kind, entry.name, f".{os.urandom(4).hex()}")
        unfinished.write_text(entry.model_dump_json(), encoding="utf-8")
        unfinished.replace(unfinished.with_suffix(".json"))

    def _forget(self, kind: str, name: str) -> None:
        for suffix in (".json", ".lock"):
            self._path(kind, name, suffix).unlink(missing_ok=True)


def _read(path: Path) -> _Entry | None:
    try:
        return _Entry.model_validate_json(path.read_bytes())
    except (OSError, ValidationError):
        return None
