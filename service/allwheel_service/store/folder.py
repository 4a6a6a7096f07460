"""The store in a folder of this machine."""

import errno
import os
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from pathlib import Path

from allwheel_service.store.backend import (
    CHUNK,
    Entry,
    Incoming,
    LostFileError,
    StoreUnavailableError,
)


class Folder:
    """A `Backend` whose keys are paths. A file is on the disk before `put` returns."""

    def __init__(self, root: Path) -> None:
        self._root = root

    def __str__(self) -> str:
        return str(self._root)

    def check(self) -> None:
        with self._asking():
            os.scandir(self._root).close()

    def put(self, key: str, incoming: Incoming) -> None:
        path = self._root / key
        with self._asking():
            incoming.sync()
            # An absent root may be a disk that is not mounted, and is not made again.
            self.check()
            path.parent.mkdir(parents=True, exist_ok=True)
            incoming.path.replace(path)
            for folder in path.parents[: key.count("/") + 1]:
                descriptor = os.open(folder, os.O_RDONLY)
                try:
                    os.fsync(descriptor)
                finally:
                    os.close(descriptor)

    def find(self, key: str) -> Entry | None:
        with self._asking():
            try:
                facts = (self._root / key).stat()
            except FileNotFoundError:
                self.check()
                return None
        return Entry(key, facts.st_size, facts.st_mtime, f"{facts.st_ino} {facts.st_ctime_ns}")

    def read(self, key: str, start: int = 0, stop: int | None = None) -> Generator[bytes]:
        with self._asking():
            try:
                with (self._root / key).open("rb") as file:
                    file.seek(start)
                    while chunk := file.read(
                        CHUNK if stop is None else min(CHUNK, stop - file.tell())
                    ):
                        yield chunk
            except FileNotFoundError:
                self.check()
                raise LostFileError(key, "missing") from None
            except OSError as error:
                if error.errno in (errno.EIO, errno.EISDIR):
                    raise LostFileError(key, "damaged") from None
                raise

    def delete(self, key: str) -> None:
        with self._asking():
            (self._root / key).unlink(missing_ok=True)

    def entries(self) -> Iterator[Entry]:
        self.check()
        with self._asking():
            yield from filter(None, map(self.find, self._keys("")))

    def _keys(self, folder: str) -> Iterator[str]:
        try:
            with os.scandir(self._root / folder) as found:
                keys = sorted(f"{folder}{each.name}{'/' * each.is_dir()}" for each in found)
        except FileNotFoundError:
            return
        for key in keys:
            if not key.endswith("/"):
                yield key
            elif key != "lost+found/":
                yield from self._keys(key)

    @contextmanager
    def _asking(self) -> Iterator[None]:
        """Turns any failure but a full disk into StoreUnavailableError."""
        try:
            yield
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise
            detail = (
                f"Cannot use the store in {self} ({error}). Check that it is mounted, and who"
                " owns it."
            )
            raise StoreUnavailableError(detail, is_refusal=True) from None
