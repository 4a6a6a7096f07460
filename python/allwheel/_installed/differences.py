"""How what is installed differs from a requirements file's copy."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import InvalidWheelFilename, parse_wheel_filename

from allwheel._errors import InputError
from allwheel._installed.packages import Package
from allwheel._lockfiles.copies import listed_wheels
from allwheel._lockfiles.entries import Entry, read_text
from allwheel._lockfiles.reading import open_lock_file
from allwheel._model.target import Target


@dataclass(frozen=True)
class Difference:
    name: str
    wanted: str
    found: str


def copy_of(path: Path) -> Path:
    """`path` is a copy, or the file that has one."""
    if listed_wheels(read_text(path)) is not None:
        return path
    copy = open_lock_file(path).copy_path
    if not copy.exists() or listed_wheels(read_text(copy)) is None:
        raise InputError(
            f"{path} is not a copy that lists its rebuilt wheels, and has none beside it. Write one"
            " from the original file with 'allwheel submit -r' or 'allwheel build -r'; finished"
            " builds are not repeated."
        )
    return copy


def differences(copy: Path, packages: Mapping[str, Package], target: Target) -> list[Difference]:
    """Packages that the copy does not name, or names by a URL or a folder, are not compared."""
    build_tags: dict[str, set[str]] = {}
    for filename in listed_wheels(read_text(copy)) or ():
        try:
            name, _, build_tag, _ = parse_wheel_filename(filename)
        except InvalidWheelFilename:
            raise InputError(
                f"In {copy}, {filename!r} is not a wheel's name. Write the copy again."
            ) from None
        if target.has_platform_of(filename):
            build_tags.setdefault(name, set()).add("".join(map(str, build_tag)))
    entries = [each for each in open_lock_file(copy).entries if each.applies(target)]
    found = (
        _difference(each, packages.get(each.name), build_tags.get(each.name, set()))
        for each in entries
    )
    return list(dict.fromkeys(filter(None, found)))


def _difference(entry: Entry, package: Package | None, build_tags: set[str]) -> Difference | None:
    if not entry.requirement:
        return None
    specifier = entry.requirement.specifier
    versions = str(specifier).removeprefix("==") or "any version"
    wanted = f"{versions}, our build {' or '.join(sorted(build_tags))}" if build_tags else versions
    if not package:
        return Difference(entry.name, wanted, "not installed")
    origin = f"our build {package.build_tag}".rstrip() if package.manifest else "not our wheel"
    if build_tags:
        is_that_wheel = bool(package.manifest) and package.build_tag in build_tags
    else:
        # Without hashes, the copy lets an installer take ours too.
        is_that_wheel = not (package.manifest and (entry.hashes or entry.release))
        wanted += "" if is_that_wheel else ", as published"
    if is_that_wheel and specifier.contains(package.version, prereleases=True):
        return None
    return Difference(entry.name, wanted, f"{package.version}, {origin}")
