"""Opens a requirements file or a lock file, and says which options and targets each entry gets."""

import difflib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from allwheel._errors import InputError
from allwheel._fetch.index_settings import read_index_settings
from allwheel._lockfiles.entries import Entry, LockFile, read_table
from allwheel._lockfiles.poetry_lock import read_poetry_lock
from allwheel._lockfiles.pylock import PylockFile
from allwheel._lockfiles.requirements_file import RequirementsFile
from allwheel._lockfiles.tool_locks import ToolLock
from allwheel._lockfiles.uv_lock import read_uv_lock
from allwheel._model.options import check_given
from allwheel._model.target import Target
from allwheel._source.config.cibuildwheel_config import merged


@dataclass(frozen=True)
class PackageOptions:
    """One package's table in the file of --package-options."""

    given: dict[str, Any] = field(default_factory=dict)
    skip: bool = False


def read_package_options(path: Path, listed: Collection[str]) -> dict[str, PackageOptions]:
    """Reads a TOML file with a table of options for some of the `listed` packages."""
    options = {}
    for written, table in read_table(path).items():
        name: str = canonicalize_name(written)
        if not isinstance(table, dict):
            raise InputError(
                f"In {path}, {written!r} is outside any table. "
                "Put it below a package's, as in [hnswlib]."
            )
        if name not in listed:
            nearest = difflib.get_close_matches(name, listed, n=1)
            advice = (
                f"Did you mean [{nearest[0]}]?"
                if nearest
                else "Remove the table, or write dots in it as dashes."
            )
            raise InputError(
                f"{path} has options for {written!r}, which is not among the requirements. {advice}"
            )
        if name in options:
            raise InputError(f"{path} has two tables for {name}. Join them.")
        skip = table.pop("skip", False)
        if not isinstance(skip, bool):
            raise InputError(
                f"Option 'skip' in [{written}] of {path}: expected true or false, not {skip!r}."
            )
        given = check_given(table, f"[{written}] of {path}")
        if given.get("workload"):
            given["workload"] = str(path.parent / given["workload"])
        options[name] = PackageOptions(given, skip)
    return options


def open_lock_file(path: Path) -> LockFile:
    """Reads a file in the format that its name shows."""
    if path.name in ("pdm.lock", "Pipfile.lock", "Pipfile"):
        raise InputError(
            f"{path.name} is its tool's own format. "
            "Export it as a requirements file or a pylock.toml."
        )
    if read := {"uv.lock": read_uv_lock, "poetry.lock": read_poetry_lock}.get(path.name):
        return ToolLock(path, read_index_settings(), read(path))
    kind = PylockFile if path.suffix.lower() == ".toml" else RequirementsFile
    return kind(path, read_index_settings())


def read_packages(
    path: Path, package_options: Path | None
) -> tuple[LockFile, dict[str, PackageOptions]]:
    """A file that lists at least one package, and the options of single ones by name."""
    lock = open_lock_file(path)
    names = [each.name for each in lock.entries]
    if not names:
        raise InputError(f"{path} lists no package. Give a requirements file or a lock file.")
    return lock, read_package_options(package_options, names) if package_options else {}


def choose_for(
    entry: Entry,
    common: Mapping[str, Any],
    by_package: Mapping[str, PackageOptions],
    default_pythons: Sequence[str],
    default_archs: Sequence[str],
) -> tuple[dict[str, Any], list[Target], str]:
    """An entry's options, the targets that its marker allows, and any reason to skip it."""
    own = by_package.get(entry.name, PackageOptions())
    given = {**common, **own.given}
    if entry.config_settings:
        key = "config-settings"
        given[key] = merged(key, entry.config_settings, given.get(key, ""))
    pythons, archs = given.get("python") or default_pythons, given.get("archs") or default_archs
    wanted = (Target(python, arch) for python in pythons for arch in archs)
    targets, reason = list(filter(entry.applies, wanted)), ""
    if entry.left_out or own.skip:
        reason = entry.left_out or "its options say skip"
    elif not targets:
        reason = f"its marker rules out Python {', '.join(pythons)} on Linux {', '.join(archs)}"
    elif not entry.requirement:
        reason = "it does not come from an index; build it on its own"
    return given, targets, reason


def overrides_keep(
    entry: Entry, given: Mapping[str, Any], by_package: Mapping[str, PackageOptions]
) -> bool:
    """Whether the user has asked for a rebuild of an entry, even if its advice is `keep`."""
    has_own_options = entry.name in by_package or entry.config_settings
    return bool(has_own_options or given.get("workload") or given.get("from-source"))


def constrained(lock: LockFile, entry: Entry, targets: list[Target]) -> Requirement:
    """The entry's name, with all that the file and its constraints say of its version."""
    requirement = Requirement(entry.name)
    for other in (*lock.entries, *lock.constraints):
        if other.name == entry.name and other.requirement and any(map(other.applies, targets)):
            requirement.specifier &= other.requirement.specifier
    return requirement
