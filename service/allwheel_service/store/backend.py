"""What the store asks of the place that holds its files."""

import hashlib
import os
import tempfile
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Literal, Protocol

from allwheel_service.errors import ApiError

CHUNK = 2**18


class StoreUnavailableError(ApiError):
    """The store does not answer, or refuses.

    Says nothing about any file. `detail` is for the operator only.
    """

    def __init__(self, detail: str, *, is_refusal: bool = False) -> None:
        super().__init__(
            503, "store_unavailable", "The farm's store is not available. Try again shortly."
        )
        self.detail = detail
        self.is_refusal = is_refusal
        """The store answers, so a setting is probably wrong."""


class LostFileError(ApiError):
    """A file is missing from the store, or does not have its hash."""

    def __init__(self, key: str, state: Literal["missing", "damaged"]) -> None:
        message = (
            f"The file is {state} in the farm's store. Ask the operator to restore it from a"
            " backup."
        )
        super().__init__(503, f"{state}_file", message)
        self.state = state
        self.detail = f"{key} is {state} in the store."


class Incoming:
    """A file on its way into the store, which lasts no longer than one request."""

    def __init__(self, path: Path, file: IO[bytes]) -> None:
        self.path = path
        self.size = 0
        self._file = file
        self._hash = hashlib.sha256()

    def write(self, chunk: bytes) -> None:
        self._file.write(chunk)
        self._hash.update(chunk)
        self.size += len(chunk)

    def finish(self) -> None:
        self._file.flush()

    def sync(self) -> None:
        os.fsync(self._file.fileno())

    @property
    def sha256(self) -> str:
        return self._hash.hexdigest()


@contextmanager
def receiving_in(scratch: Path | None, chunks: Iterable[bytes] = ()) -> Iterator[Incoming]:
    """A temporary file that holds `chunks`. Whoever writes more must `finish` it again."""
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        path = Path(folder, "incoming")
        with path.open("wb") as file:
            incoming = Incoming(path, file)
            for chunk in chunks:
                incoming.write(chunk)
            incoming.finish()
            yield incoming


@dataclass(frozen=True)
class Entry:
    """What a back end knows of a file without reading it."""

    key: str
    size: int
    modified: float
    version: str
    """Changes when the entry is written again."""


class Backend(Protocol):
    """A place that holds files by key.

    Each method raises StoreUnavailableError if it cannot tell.
    """

    def check(self) -> None:
        """That the place exists and may be read."""

    def put(self, key: str, incoming: Incoming) -> None:
        """Whole or not at all. It uses up the finished `incoming`."""

    def find(self, key: str) -> Entry | None: ...

    def read(self, key: str, start: int = 0, stop: int | None = None) -> Generator[bytes]:
        """Raises LostFileError if there is no such entry."""

    def delete(self, key: str) -> None: ...

    def entries(self) -> Iterator[Entry]: ...


def key_of(sha256: str) -> str:
    return f"{sha256[:2]}/{sha256}"


def checked_chunks(backend: Backend, key: str) -> Generator[bytes]:
    """Reads a file and checks it against the hash that ends its key.

    The last chunk comes only if the hash is right, so nobody gets a complete, wrong file.
    """
    digest, held = hashlib.sha256(), b""
    with closing(backend.read(key)) as chunks:
        for chunk in chunks:
            if held:
                yield held
            digest.update(held := chunk)
    if not key.endswith(digest.hexdigest()):
        raise LostFileError(key, "damaged")
    yield held


def state_of(backend: Backend, key: str) -> Literal["whole", "missing", "damaged"]:
    try:
        for _ in checked_chunks(backend, key):
            pass
    except LostFileError as error:
        return error.state
    return "whole"


def put_bytes(backend: Backend, key: str, content: bytes, scratch: Path | None) -> None:
    with receiving_in(scratch, [content]) as incoming:
        backend.put(key, incoming)
