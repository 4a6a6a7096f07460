"""Files by their SHA-256.

None is handed out that does not have it. Call nothing here under the database's lock.
"""

import io
import logging
import shutil
import threading
from collections.abc import Generator, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import IO, Any

from allwheel._errors import InputError
from allwheel_service.db.database import Database
from allwheel_service.store import expiry
from allwheel_service.store.backend import (
    CHUNK,
    Backend,
    Entry,
    Incoming,
    LostFileError,
    StoreUnavailableError,
    checked_chunks,
    key_of,
    receiving_in,
    state_of,
)

LARGEST_TEXT = 16 * 2**20
"""Of a report or a wheel's METADATA."""
_CHECKS_REMEMBERED = 16384
# Pages read small files while they hold a connection to the database, and heartbeats need the other
# connections.
_SMALL_READS_AT_ONCE = 6
_SMALL_READ_WAIT_SECONDS = 2
_log = logging.getLogger("allwheel.store")


@dataclass
class _Check:
    """What is known of one file's hash. The lock keeps two threads from both reading it."""

    whole: Entry | None = None
    """The entry as it was when it last had the right hash."""
    lock: threading.Lock = field(default_factory=threading.Lock)


class Store:
    """The farm's files, checked against their hashes and kept while they are needed."""

    def __init__(
        self, backend: Backend, database: Database, scratch: Path, keep_days: float
    ) -> None:
        self.backend = backend
        self.scratch = scratch
        """This service's own folder, for what lasts no longer than one request."""
        self.answers = True
        """As of the last `tidy`."""
        self._database = database
        self._keep_seconds = keep_days * expiry.DAY
        self._check_of = lru_cache(_CHECKS_REMEMBERED)(lambda _sha256: _Check())
        self._small_reads = threading.Semaphore(_SMALL_READS_AT_ONCE)
        self._small_reads_are_stuck = False
        scratch.mkdir(exist_ok=True)

    def prepare(self) -> None:
        """Removes what a killed service left half written.

        A wrong setting stops the start, and an outage does not.
        """
        shutil.rmtree(self.scratch, ignore_errors=True)
        self.scratch.mkdir(exist_ok=True)
        try:
            self.backend.check()
        except StoreUnavailableError as error:
            if error.is_refusal:
                raise InputError(error.detail) from None
            _log.warning("Uploads and downloads must wait. %s", error.detail)

    def receiving(self, chunks: Iterable[bytes] = ()) -> AbstractContextManager[Incoming]:
        """A temporary file, which enters the store only by `keep`."""
        return receiving_in(self.scratch, chunks)

    def keep(self, incoming: Incoming) -> None:
        """Stores a finished file, which also mends a damaged copy.

        It expires unless something comes to need it.
        """
        self.renew(incoming.sha256)
        self.backend.put(key_of(incoming.sha256), incoming)
        entry = self.backend.find(key_of(incoming.sha256))
        if not entry or entry.size != incoming.size:
            raise StoreUnavailableError(
                f"The store at {self.backend} took {incoming.sha256}, and does not have it."
            )
        self._check_of(incoming.sha256).whole = entry

    def renew(self, sha256: str) -> None:
        """Puts off a file's expiry."""
        expiry.renew(self._database, sha256, self._keep_seconds)

    def tidy(self, now: float) -> None:
        """Deletes the expired files, and notes whether the store answers."""
        try:
            self.backend.check()
            # A second service's late deletion could take a file that has just been stored again.
            with self._database.locks.holding("expiry", wait=False) as is_held:
                if is_held:
                    expiry.expire(self._database, self.backend, now, self._keep_seconds)
        except StoreUnavailableError as error:
            if self.answers:
                _log.warning("%s", error.detail)
            self.answers = False
        else:
            self.answers = True

    def whole(self, sha256: str) -> Entry:
        """The entry of a file that has its hash. Raises LostFileError for any other.

        The file is read only if it may have changed since the last check.
        """
        entry = self.backend.find(key_of(sha256))
        if not entry:
            raise LostFileError(key_of(sha256), "missing")
        check = self._check_of(sha256)
        if check.whole != entry:
            with check.lock:
                if check.whole != entry:
                    check.whole = None
                    if (state := state_of(self.backend, entry.key)) != "whole":
                        raise LostFileError(entry.key, state)
                    check.whole = entry
        return entry

    def has(self, sha256: str) -> bool:
        try:
            self.whole(sha256)
        except LostFileError:
            return False
        return True

    def chunks(self, sha256: str, part: range | None = None) -> Generator[bytes]:
        """Reads a file, or a `part` of it.

        A part cannot be checked by itself: ask `whole` first.
        """
        try:
            if part is None:
                yield from checked_chunks(self.backend, key_of(sha256))
            else:
                yield from self.backend.read(key_of(sha256), part.start, part.stop)
        except LostFileError:
            self._check_of(sha256).whole = None
            raise

    def read(self, sha256: str) -> bytes:
        """The content of a small file, such as a report."""
        if not self._small_reads.acquire(
            timeout=0 if self._small_reads_are_stuck else _SMALL_READ_WAIT_SECONDS
        ):
            self._small_reads_are_stuck = True
            raise StoreUnavailableError(f"The store at {self.backend} is too slow to answer.")
        try:
            return b"".join(self.chunks(sha256))
        finally:
            self._small_reads_are_stuck = False
            self._small_reads.release()

    def open(self, sha256: str) -> IO[bytes]:
        """A seekable file, for reading a little of a large one."""
        return io.BufferedReader(_Seekable(self, sha256, self.whole(sha256).size), CHUNK)


class _Seekable(io.RawIOBase):
    """A stored file, of which only the parts that are read are fetched."""

    def __init__(self, store: Store, sha256: str, size: int) -> None:
        self._store, self._sha256, self._size = store, sha256, size
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = (
            offset + {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self._size}[whence]
        )
        if position < 0:
            raise OSError("a position before the start of the file")
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        part = range(self._position, min(self._position + len(buffer), self._size))
        content = b"".join(self._store.chunks(self._sha256, part)) if part else b""
        buffer[: len(content)] = content
        self._position += len(content)
        return len(content)
