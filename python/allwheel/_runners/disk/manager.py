"""Records the caches that jobs leave for later ones, and removes the least recently used.

For each cache, a folder has an entry and a lock file. A job shares that lock, and whatever measures
or removes the cache needs it alone.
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


class CacheKind(Protocol):
    """One kind of cache: see caches.py."""

    @property
    def title(self) -> str: ...

    @property
    def holds_project_caches(self) -> bool: ...

    def labelled(self, recorded: Sequence[str]) -> list[str]:
        """The names of those that are there. It may find more than are recorded."""

    def size(self, name: str) -> int: ...

    def remove(self, name: str) -> bool:
        """False if it stays, as one does that a container has."""


class _Monitor(Protocol):
    """What a cache needs of a job's `Monitor`, whose module imports this package."""

    def check(self) -> None: ...

    @property
    def cache_is_overfull(self) -> bool: ...


class _Entry(BaseModel):
    """What is known of one cache."""

    kind: str
    name: str
    used_at: float = 0
    size: int = 0
    is_measured: bool = False


class CacheManager:
    """The record of caches in one ALLWHEEL_CACHE_DIR, which several processes may share."""

    def __init__(self, settings: BuilderSettings) -> None:
        self._settings = settings
        self._folder = settings.cache_dir.resolve() / "allwheel-ledger"
        self.owner = hashlib.sha256(os.fsencode(self._folder)).hexdigest()[:12]
        """Labels its volumes and images: another record on the same engine must leave them."""

    @contextmanager
    def using(self, kind: CacheKind, name: str, check: Callable[[], None]) -> Iterator[None]:
        """Keeps a cache from being removed. `check` is called while this waits for a removal."""
        with ExitStack() as held:
            # A container needs no cache folder to build.
            with suppress(OSError):
                self._folder.mkdir(parents=True, exist_ok=True)
                while not held.enter_context(self._lock(kind.title, name, shared=True)):
                    check()
                    time.sleep(0.2)
                entry = self._entry(kind.title, name)
                entry.used_at, entry.is_measured = time.time(), False
                self._write(entry)
            yield

    @contextmanager
    def filling(self, kind: CacheKind, name: str, monitor: _Monitor) -> Iterator[None]:
        """`using`, for a project's cache. If the job overfills it, it is removed at the end."""
        try:
            with self.using(kind, name, monitor.check):
                yield
        finally:
            if monitor.cache_is_overfull:
                self.remove(kind, name)

    def remove(self, kind: CacheKind, name: str) -> bool:
        """Removes a cache, unless a job uses it or it lacks our label."""
        with suppress(OSError, UnavailableError), self._lock(kind.title, name) as is_free:
            if is_free and name in kind.labelled([name]) and kind.remove(name):
                self._forget(kind.title, name)
                return True
        return False

    def trim(self, kinds: Sequence[CacheKind]) -> Iterator[str]:
        """Holds all caches of these kinds to the total limit. Yields lines for the log."""
        self._folder.mkdir(parents=True, exist_ok=True)
        # Each with its place in the order of removal: the overfull, then the least recently used.
        kept = []
        for kind in kinds:
            for name in self._existing(kind):
                try:
                    self._measure(kind, name)
                except UnavailableError as error:
                    yield f"The {kind.title} {name} counts with its last known size: {error}"
                entry = self._entry(kind.title, name)
                is_overfull = (
                    kind.holds_project_caches and entry.size > self._settings.project_cache_limit
                )
                kept.append((not is_overfull, entry.used_at, kind, entry))

        total, limit = sum(entry.size for *_, entry in kept), self._settings.total_cache_limit
        for fits, _, kind, entry in sorted(kept, key=lambda each: each[:2]):
            if (total > limit or not fits) and self.remove(kind, entry.name):
                total -= entry.size
                yield (
                    f"Removed the {kind.title} {entry.name}, "
                    f"of {ByteSize(entry.size).human_readable()}"
                )
        if total > limit:
            yield (
                f"The caches stay at {ByteSize(total).human_readable()}, "
                "past their limit, while they are in use"
            )

    def _existing(self, kind: CacheKind) -> list[str]:
        """The names of our caches of one kind. Forgets those that are gone or not ours."""
        entries = filter(None, map(_read, self._folder.glob("*.json")))
        recorded = [entry.name for entry in entries if entry.kind == kind.title]
        ours = kind.labelled(recorded)
        for name in set(recorded).difference(ours):
            with self._lock(kind.title, name) as is_free:
                if is_free:
                    self._forget(kind.title, name)
        return ours

    def _measure(self, kind: CacheKind, name: str) -> None:
        """One that a job uses keeps its last size."""
        if self._entry(kind.title, name).is_measured:
            return
        with self._lock(kind.title, name) as is_free:
            # Another worker may have removed it, and measuring a volume would make it again,
            # without our label.
            if is_free and name in kind.labelled([name]):
                entry = self._entry(kind.title, name)
                entry.size, entry.is_measured = kind.size(name), True
                self._write(entry)

    @contextmanager
    def _lock(self, title: str, name: str, *, shared: bool = False) -> Iterator[bool]:
        with self._path(title, name, ".lock").open("ab") as file:
            # Whoever forgot the cache has deleted the file that we opened.
            if try_lock(file, shared=shared) and os.fstat(file.fileno()).st_nlink > 0:
                yield True
                return
        yield False

    def _path(self, title: str, name: str, suffix: str) -> Path:
        digest = hashlib.sha256(f"{title} {name}".encode()).hexdigest()
        return self._folder / f"{digest[:32]}{suffix}"

    def _entry(self, title: str, name: str) -> _Entry:
        return _read(self._path(title, name, ".json")) or _Entry(kind=title, name=name)

    def _write(self, entry: _Entry) -> None:
        unfinished = self._path(entry.kind, entry.name, f".{os.urandom(4).hex()}")
        unfinished.write_text(entry.model_dump_json(), encoding="utf-8")
        unfinished.replace(unfinished.with_suffix(".json"))

    def _forget(self, title: str, name: str) -> None:
        for suffix in (".json", ".lock"):
            self._path(title, name, suffix).unlink(missing_ok=True)


def _read(path: Path) -> _Entry | None:
    try:
        return _Entry.model_validate_json(path.read_bytes())
    except (OSError, ValidationError):
        return None
