"""Reads the entries of a tar or zip archive, up to its last checksum."""

import bz2
import gzip
import lzma
import os
import re
import stat
import struct
import tarfile
import time
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from errno import EINVAL
from functools import partial
from pathlib import Path
from typing import IO, Any, Literal

from allwheel._errors import InputError, TooLargeError

_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, struct.error)
_NONSENSE = (EOFError, NotImplementedError, ValueError, OverflowError, RecursionError)
# By a file's first three bytes. Left to guess the format, lzma takes the zeros that may pad an .xz
# for another stream, cut short.
_DECOMPRESSORS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b\x08": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7z": partial(lzma.open, format=lzma.FORMAT_XZ),
}
_ZIP_SIGNATURE, _ZIP_LISTING_SIGNATURE = b"PK\x03", b"PK\x01\x02"
_ZIP_NAME_IS_UTF8 = 0x800
_LONGEST_READ = 2**20
_LONGEST_PADDING = 2**28
_IMPOSSIBLE_HEADER = "The archive has a header of an impossible size. Pack it again."


@dataclass(frozen=True)
class Entry:
    """One member of an archive, in either format."""

    name: str
    size: int
    mode: int
    modified: float
    open: Callable[[], IO[bytes] | None]
    kind: Literal["file", "folder", "symlink", "hardlink", "special"]
    target: str = ""
    """What a link points to."""


@contextmanager
def reporting_damage() -> Iterator[None]:
    """Turns whatever reading a damaged archive raises into one InputError."""
    try:
        yield
    except (*_DAMAGE, *_NONSENSE, OSError) as error:
        # gzip and bz2 raise OSError with no number, and a zip's wrong offset gives EINVAL.
        # Any other number is the disk's.
        if isinstance(error, OSError) and error.errno not in (None, EINVAL):
            raise
        cause = str(error) or "it ends too early"
        raise InputError(
            f"The archive is damaged or cut short ({cause}). Pack or download it again."
        ) from None


def read_entries(archive: Path) -> Iterator[Entry]:
    """The archive's entries, whatever its name. Each can be opened until the next is taken."""
    with archive.open("rb") as file:
        start = file.peek()[:3]
        if not start:
            raise InputError("The file is empty. Pack or download it again.")
        if start == _ZIP_SIGNATURE:
            yield from _zip_entries(file)
        elif decompress := _DECOMPRESSORS.get(start):
            with decompress(file) as stream:
                yield from _tar_entries(stream)
        else:
            try:
                tarfile.TarInfo.frombuf(file.peek()[: tarfile.BLOCKSIZE], "ascii", "replace")
            except tarfile.HeaderError:
                raise InputError(
                    "The source is not a .tar.gz or .zip archive."
                    " Make one with 'python -m build --sdist'."
                ) from None
            yield from _tar_entries(file)


class _BoundedStream:
    """A tar's bytes as tarfile gets them: a little at a time, and the last read remembered."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._read = stream.read
        self.seek, self.tell, self.seekable = stream.seek, stream.tell, stream.seekable

    def read(self, size: int) -> bytes:
        # tarfile reads an extended header whole, so a small archive could fill the memory with one.
        if not 0 <= size <= _LONGEST_READ:
            raise TooLargeError(_IMPOSSIBLE_HEADER)
        self.last_read = self._read(size)
        return self.last_read


def _tar_entries(stream: IO[bytes]) -> Iterator[Entry]:
    bounded: Any = _BoundedStream(stream)
    with tarfile.TarFile(fileobj=bounded) as tar:
        for member in tar:
            if member.size < 0:
                raise TooLargeError(_IMPOSSIBLE_HEADER)
            opener = partial(tar.extractfile, member)
            entry = partial(Entry, member.name, member.size, member.mode, member.mtime, opener)
            if member.issym() or member.islnk():
                yield entry("symlink" if member.issym() else "hardlink", member.linkname)
            elif member.isfile():
                yield entry("file")
            else:
                yield entry("folder" if member.isdir() else "special")
    # tarfile takes a broken or missing header for the end, and so loses the files after it.
    # Some writers leave out the end mark, and only gzip can tell that from a lost part.
    has_end_mark = bounded.last_read == bytes(tarfile.BLOCKSIZE)
    if not has_end_mark and (bounded.last_read or not isinstance(stream, gzip.GzipFile)):
        raise tarfile.ReadError("a header is broken or missing")
    _read_to_checksum(stream)


def _read_to_checksum(stream: IO[bytes]) -> None:
    """tarfile stops at the last entry, and the compressed stream's checksum comes after it."""
    try:
        for _ in range(_LONGEST_PADDING // _LONGEST_READ):
            if not stream.read(_LONGEST_READ):
                return
    except gzip.BadGzipFile as error:
        # Bytes after a whole stream, whose checksum was right. tar accepts them too.
        if str(error).startswith("Not a gzipped file"):
            return
        raise
    raise TooLargeError("The archive goes on long after its last file. Pack it again.")


def _zip_entries(file: IO[bytes]) -> Iterator[Entry]:
    with zipfile.ZipFile(file) as archive:
        for member in archive.infolist():
            name = _zip_name(member)
            if re.fullmatch(r"[^/]+\.dist-info/WHEEL", name):
                raise InputError(
                    "This is a ready-made wheel."
                    " Allwheel compiles from source: send the source distribution."
                )
            if member.flag_bits & 1:
                raise InputError("The archive is encrypted. Pack it again without a password.")
            # The listing has no checksum. Opening an entry compares its name with a second copy,
            # so every entry is opened, even one that is never read.
            opener = partial(archive.open, member)
            opener().close()
            if _ZIP_LISTING_SIGNATURE in member.comment:
                raise zipfile.BadZipFile("one entry of its listing runs into the next")
            mode = member.external_attr >> 16
            modified = time.mktime((*member.date_time, 0, 0, -1))
            entry = partial(Entry, name, member.file_size, mode, modified, opener)
            if stat.S_ISLNK(mode):
                with opener() as link:
                    yield entry("symlink", os.fsdecode(link.read(4000)))
            else:
                yield entry("folder" if name.endswith("/") else "file")


def _zip_name(member: zipfile.ZipInfo) -> str:
    name = member.filename
    if not member.flag_bits & _ZIP_NAME_IS_UTF8:
        # `zip` and macOS write UTF-8 without saying so. Windows' code pages are not valid as UTF-8.
        with suppress(UnicodeError):
            name = name.encode("cp437").decode()
    # Older Windows tools write backslashes.
    return name.replace("\\", "/")
