"""Reads the entries of a tar or zip archive, up to its last checksum."""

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
from typing import IO, Literal, Self

from allwheel._errors import InputError, TooLargeError

_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, struct.error)
_NONSENSE = (EOFError, NotImplementedError, ValueError, OverflowError)
_XZ = b"\xfd7zXZ"
_SIGNATURES = (b"\x1f\x8b", b"BZh", _XZ, b"PK\x03\x04")
_ZIP_LISTING_SIGNATURE = b"PK\x01\x02"
_ZIP_NAME_IS_UTF8 = 0x800
_LONGEST_HEADER = 2**20
_LONGEST_PADDING = 2**28


@dataclass(frozen=True)
class Entry:
    name: str
    kind: Literal["file", "folder", "symlink", "hardlink", "special"]
    size: int
    mode: int
    modified: float
    open: Callable[[], IO[bytes] | None]
    target: str = ""


@contextmanager
def reporting_damage() -> Iterator[None]:
    try:
        yield
    except (*_DAMAGE, *_NONSENSE, OSError) as error:
        # gzip and bz2 raise OSError with no number, and a zip's wrong offset gives EINVAL. The rest are the disk's.
        if isinstance(error, OSError) and error.errno not in (None, EINVAL):
            raise
        cause = str(error) or "it ends too early"
        raise InputError(
            f"The archive is damaged or cut short ({cause}). Pack or download it again."
        ) from None


def read_entries(archive: Path) -> Iterator[Entry]:
    with archive.open("rb") as file:
        start = file.read(6)
    if not start:
        raise InputError("The file is empty. Pack or download it again.")
    # Left to guess the format, lzma takes the zeros that may pad an .xz for another stream, cut short.
    with (
        lzma.open(archive, format=lzma.FORMAT_XZ) if start.startswith(_XZ) else archive.open("rb")
    ) as stream:
        yield from _entries(archive, stream, is_compressed=start.startswith(_SIGNATURES))


def _entries(archive: Path, stream: IO[bytes], *, is_compressed: bool) -> Iterator[Entry]:
    # Tar first: a tar that ends with a zip file also looks like a zip.
    try:
        tar = tarfile.open(fileobj=stream, tarinfo=_CheckedTarInfo)  # noqa: SIM115
    except tarfile.ReadError:
        if not zipfile.is_zipfile(archive):
            if is_compressed:
                raise tarfile.ReadError(
                    "it starts like a compressed file, but no tar or zip is in it"
                ) from None
            raise InputError(
                "The source is not a .tar.gz or .zip archive. Make one with 'python -m build"
                " --sdist'."
            ) from None
        with zipfile.ZipFile(archive) as zip_file:
            yield from _zip_entries(zip_file)
    else:
        with tar:
            yield from (_tar_entry(tar, member) for member in tar)
            _read_to_checksum(tar)


def _read_to_checksum(tar: tarfile.TarFile) -> None:
    """tarfile stops at the last entry, and the compressed stream's checksum comes after it."""
    assert tar.fileobj
    try:
        for _ in range(_LONGEST_PADDING // 2**20):
            if not tar.fileobj.read(2**20):
                return
    except gzip.BadGzipFile as error:
        # Bytes after a whole stream, whose checksum was right. tar accepts them too.
        if str(error).startswith("Not a gzipped file"):
            return
        raise
    raise TooLargeError("The archive goes on long after its last file. Pack it again.")


class _CheckedTarInfo(tarfile.TarInfo):
    @classmethod
    def fromtarfile(cls, tar: tarfile.TarFile) -> Self:
        """tarfile takes a broken header for the archive's end, and so loses the files after it."""
        try:
            return super().fromtarfile(tar)
        except tarfile.HeaderError as error:
            is_end = isinstance(error, tarfile.EOFHeaderError)  # type: ignore[attr-defined]
            is_missing = isinstance(error, tarfile.EmptyHeaderError)  # type: ignore[attr-defined]
            # Some writers leave out the end mark. Only gzip can tell that from a lost part.
            if is_end or (is_missing and isinstance(tar.fileobj, gzip.GzipFile)):
                raise
            raise tarfile.ReadError(str(error)) from None

    def _proc_member(self, tar: tarfile.TarFile) -> tarfile.TarInfo:
        """tarfile reads extended headers whole, so a small archive could fill the memory with one."""
        if not 0 <= self.size <= (self.size if self.isreg() else _LONGEST_HEADER):
            raise TooLargeError("The archive has a header of an impossible size. Pack it again.")
        return super()._proc_member(tar)  # type: ignore[misc,no-any-return]


def _tar_entry(tar: tarfile.TarFile, member: tarfile.TarInfo) -> Entry:
    entry = partial(
        Entry,
        member.name,
        size=member.size,
        mode=member.mode,
        modified=member.mtime,
        target=member.linkname,
    )
    opener = partial(tar.extractfile, member)
    if member.issym() or member.islnk():
        return entry("symlink" if member.issym() else "hardlink", open=opener)
    return entry(
        "file" if member.isfile() else "folder" if member.isdir() else "special", open=opener
    )


def _zip_entries(zip_file: zipfile.ZipFile) -> Iterator[Entry]:
    for member in zip_file.infolist():
        name = _zip_name(member)
        if re.fullmatch(r"[^/]+\.dist-info/WHEEL", name):
            raise InputError(
                "This is a ready-made wheel. Allwheel compiles from source: send the source"
                " distribution."
            )
        if member.flag_bits & 1:
            raise InputError("The archive is encrypted. Pack it again without a password.")
        # The listing has no checksum. Opening compares a name with its second copy, also for entries never read.
        zip_file.open(member).close()
        if _ZIP_LISTING_SIGNATURE in member.comment:
            raise zipfile.BadZipFile("one entry of its listing runs into the next")
        mode = member.external_attr >> 16
        modified = time.mktime((*member.date_time, 0, 0, -1))
        entry = partial(Entry, name, size=member.file_size, mode=mode, modified=modified)
        opener = partial(zip_file.open, member)
        if stat.S_ISLNK(mode):
            with opener() as link:
                yield entry("symlink", open=opener, target=os.fsdecode(link.read(4000)))
        else:
            yield entry("folder" if name.endswith("/") else "file", open=opener)


def _zip_name(member: zipfile.ZipInfo) -> str:
    name = member.filename
    if not member.flag_bits & _ZIP_NAME_IS_UTF8:
        # `zip` and macOS write UTF-8 without saying so. Windows' own code pages are not valid as UTF-8.
        with suppress(UnicodeError):
            name = name.encode("cp437").decode()
    # Older Windows tools write backslashes.
    return name.replace("\\", "/")
