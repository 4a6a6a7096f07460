"""Reads the handover: the zip in which the driver returns the final wheel's files.

It comes from beside a stranger's code, so every name and size is checked.
"""

import stat
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from pydantic import TypeAdapter, ValidationError

from allwheel._driver.protocol import Facts
from allwheel._errors import BuildError

_LARGEST_TEXT = 16 * 2**20


@dataclass(frozen=True)
class Handover:
    """An open handover that has passed the checks."""

    archive: zipfile.ZipFile
    facts: Facts
    files: dict[str, zipfile.ZipInfo]
    """By their names in the wheel."""
    symbols: dict[str, zipfile.ZipInfo]
    """By build id."""

    def read(self, name: str) -> bytes:
        """A small file of the wheel, such as its metadata."""
        if name not in self.files:
            raise unusable(f"it has no {name}")
        return _read_small(self.archive, self.files[name])


def unusable(problem: str) -> BuildError:
    return BuildError(f"the build's output cannot be used: {problem}.", stage="assemble")


@contextmanager
def open_handover(path: Path, size_limit: int) -> Iterator[Handover]:
    """Raises BuildError if it is damaged, unsafe or too large."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
            for member in members:
                _check_member(member)
            if sum(member.file_size for member in members) > size_limit:
                raise unusable(
                    f"it unpacks to more than ALLWHEEL_WHEEL_LIMIT, {size_limit:,} bytes"
                )
            if Facts.FILE not in archive.namelist():
                raise unusable("it is not the driver's")
            facts = TypeAdapter(Facts).validate_json(
                _read_small(archive, archive.getinfo(Facts.FILE))
            )
            if not facts.flags or not 0 <= facts.glibc < 1000:
                raise unusable("it is damaged (it states no level, or no possible C library)")
            yield Handover(archive, facts, _below("wheel/", members), _below("symbols/", members))
    except (zipfile.BadZipFile, ValidationError) as error:
        raise unusable(f"it is damaged ({str(error)[:200]})") from None


def _check_member(member: zipfile.ZipInfo) -> None:
    name = member.filename
    if (
        str(PurePosixPath(name)) != name
        or name.startswith("/")
        or ".." in name.split("/")
        or not name.isprintable()
    ):
        raise unusable(f"the path {name!r} could leave the folder that it is installed in")
    is_plain = stat.S_IFMT(member.external_attr >> 16) in (0, stat.S_IFREG)
    if not is_plain or member.compress_type != zipfile.ZIP_STORED or member.flag_bits & 1:
        raise unusable(f"{name!r} is not a plain file")


def _below(folder: str, members: list[zipfile.ZipInfo]) -> dict[str, zipfile.ZipInfo]:
    return {
        each.filename.removeprefix(folder): each
        for each in members
        if each.filename.startswith(folder)
    }


def _read_small(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    if member.file_size > _LARGEST_TEXT:
        raise unusable(f"{member.filename} is larger than {_LARGEST_TEXT // 2**20} MB")
    return archive.read(member)
