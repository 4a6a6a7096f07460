"""Treats a tool's own lock as a requirements file with hashes, which its copy is too."""

import re
import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import canonicalize_name
from unearth import PackageFinder

from allwheel._errors import InputError
from allwheel._fetch.git import without_credentials
from allwheel._fetch.index_settings import IndexSettings
from allwheel._lockfiles.entries import Entry
from allwheel._lockfiles.requirements_file import RequirementsFile

_WEAK_HASH = re.compile("(?!sha(256|384|512):)")


@dataclass(frozen=True)
class Locked:
    """One package in a tool's lock."""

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


def url_fragment(subdirectory: str | None) -> str:
    return f"#subdirectory={subdirectory}" if subdirectory else ""


class ToolLock(RequirementsFile):
    """A uv.lock or a poetry.lock."""

    def __init__(self, path: Path, settings: IndexSettings, packages: Sequence[Locked]) -> None:
        listed, left_out, remarks = [], [], []
        for package in packages:
            if reason := _why_left_out(package):
                left_out.append(Entry(canonicalize_name(package.name), None, left_out=reason))
                remarks += [f"# {package.name}: {reason}"] if package.requirement else []
            elif not package.hashes or any(map(_WEAK_HASH.match, package.hashes)):
                raise InputError(
                    f"{path} has no SHA-256 for a file of {package.name}, and pip takes no weaker"
                    " hash. Lock it from an index that states one, or give the file that"
                    " 'uv export --no-hashes' or 'poetry export --without-hashes' writes."
                )
            else:
                listed.append(package)
        lines = [*remarks, *_index_lines(listed), *map(_line, listed)]
        super().__init__(path, settings, "\n".join(lines))
        self.entries += left_out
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
    """Where to find the packages. The public index goes unnamed, so a mirror of it still serves."""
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
