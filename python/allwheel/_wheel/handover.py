"""Reads what the driver made. It comes from beside a stranger's code, so every name and size is checked."""

import stat
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Literal

from pydantic import BaseModel, Field, ValidationError

from allwheel._errors import BuildError
from allwheel._model.report import FlagChange, Gain

_LARGEST_TEXT = 16 * 2**20


class ShippedBinary(BaseModel):
    path: str
    kind: Literal["module", "library", "executable", "grafted"]
    level: str
    """The lowest level that uses it."""
    seen_by_shim: bool = False
    variants: dict[str, str] = {}
    guarded_levels: list[str] = []


class Facts(BaseModel):
    wheel_name: str
    glibc: int = Field(ge=0, lt=1000)
    flags: dict[str, list[FlagChange]] = Field(min_length=1)
    """For each level that is shipped."""
    binaries: list[ShippedBinary]
    compilers: list[str]
    build_requirements: list[str]
    gains: dict[str, Gain]
    warnings: list[str]


@dataclass(frozen=True)
class Bundle:
    archive: zipfile.ZipFile
    facts: Facts
    files: dict[str, zipfile.ZipInfo]
    """By their names in the wheel."""
    symbols: dict[str, zipfile.ZipInfo]
    """By build id."""

    def read(self, name: str) -> bytes:
        if name not in self.files:
            raise refusal(f"it has no {name}")
        return _read_small(self.archive, self.files[name])


def refusal(problem: str) -> BuildError:
    return BuildError(f"the build's output cannot be used: {problem}.", stage="assemble")


@contextmanager
def open_bundle(path: Path, size_limit: int) -> Iterator[Bundle]:
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
            for member in members:
                _check_member(member)
            if sum(member.file_size for member in members) > size_limit:
                raise refusal(f"it unpacks to more than ALLWHEEL_WHEEL_LIMIT, {size_limit:,} bytes")
            if "facts.json" not in archive.namelist():
                raise refusal("it is not the driver's")
            facts = Facts.model_validate_json(_read_small(archive, archive.getinfo("facts.json")))
            yield Bundle(archive, facts, _below("wheel/", members), _below("symbols/", members))
    except (zipfile.BadZipFile, ValidationError) as error:
        raise refusal(f"it is damaged ({str(error)[:200]})") from None


def _check_member(member: zipfile.ZipInfo) -> None:
    name = member.filename
    if str(PurePosixPath(name)) != name or name.startswith("/") or ".." in name.split("/") or not name.isprintable():
        raise refusal(f"the path {name!r} could leave the folder that it is installed in")
    is_plain = stat.S_IFMT(member.external_attr >> 16) in (0, stat.S_IFREG)
    if not is_plain or member.compress_type != zipfile.ZIP_STORED or member.flag_bits & 1:
        raise refusal(f"{name!r} is not a plain file")


def _below(folder: str, members: list[zipfile.ZipInfo]) -> dict[str, zipfile.ZipInfo]:
    return {each.filename.removeprefix(folder): each for each in members if each.filename.startswith(folder)}


def _read_small(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    if member.file_size > _LARGEST_TEXT:
        raise refusal(f"{member.filename} is larger than {_LARGEST_TEXT // 2**20} MB")
    return archive.read(member)
