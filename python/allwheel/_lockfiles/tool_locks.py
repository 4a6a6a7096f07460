"""Treats a tool's own lock as a requirements file with hashes, which is also what its copy is."""

import shlex
import tomllib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name
from unearth import PackageFinder

from allwheel._errors import InputError
from allwheel._fetch.git import without_credentials
from allwheel._fetch.index_settings import IndexSettings
from allwheel._lockfiles.entries import Entry, read_text
from allwheel._lockfiles.requirements_file import RequirementsFile


@dataclass(frozen=True)
class Locked:
    name: str
    requirement: str = ""
    """Without its marker. Empty if the tool would not install it by default."""
    marker: str = ""
    hashes: Sequence[str] = ()
    index: str = ""
    """Empty for the public one."""
    find_links: str = ""
    is_direct: bool = False
    """It is a folder, a repository or an archive."""
    is_editable: bool = False


def read_table(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}. Correct it and try again.") from None


class ToolLock(RequirementsFile):
    def __init__(self, path: Path, settings: IndexSettings, packages: Sequence[Locked]) -> None:
        listed = [each for each in packages if not _why_left_out(each)]
        absent = [each for each in packages if _why_left_out(each)]
        remarks = [f"# {each.name}: {_why_left_out(each)}" for each in absent if each.requirement]
        super().__init__(
            path, settings, "\n".join([*remarks, *_index_lines(listed), *map(_line, listed)])
        )
        self.entries += [
            Entry(canonicalize_name(each.name), None, left_out=_why_left_out(each))
            for each in absent
        ]
        self.copy_path = self.copy_path.with_suffix(".txt")


def _why_left_out(package: Locked) -> str:
    if not package.requirement:
        return (
            "it is not in the copy, as only an optional extra, group or workspace member needs it"
        )
    if package.is_direct and not package.hashes:
        # pip refuses a file in which some lines have hashes and others cannot.
        words = [*(["-e"] if package.is_editable else []), without_credentials(package.requirement)]
        condition = f", where {package.marker}" if package.marker else ""
        command = f"pip install --no-deps {shlex.join(words)}"
        return f"it is not in the copy, as it has no hash. Afterwards{condition}: {command}"
    return ""


def _line(package: Locked) -> str:
    requirement = package.requirement + (f" ; {package.marker}" if package.marker else "")
    return " \\\n    ".join(
        [requirement, *(f"--hash={each}" for each in sorted(set(package.hashes)))]
    )


def _index_lines(packages: Sequence[Locked]) -> list[str]:
    """The public index goes unnamed, so that the user's mirror of it is still used."""
    public = PackageFinder().sources[0]["url"].rstrip("/")
    used = Counter(
        each.index.rstrip("/") or public
        for each in packages
        if not (each.is_direct or each.find_links)
    )
    urls = [url for url, _ in used.most_common() if url != public]
    lines = [f"--extra-index-url {url}/" for url in urls]
    if urls and public not in used:
        lines[0] = f"--index-url {urls[0]}/"
    return lines + sorted(
        {f"--find-links {shlex.quote(each.find_links)}" for each in packages if each.find_links}
    )
