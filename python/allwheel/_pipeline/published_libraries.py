"""Follows the published wheel in which libraries it leaves to the machine, and says where ours fall short."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from elftools.common.exceptions import ELFError
from elftools.elf.dynamic import DynamicSection
from elftools.elf.elffile import ELFFile

from allwheel._driver.protocol import is_loadable
from allwheel._model.options import Configuration
from allwheel._model.system_packages import provider_of
from allwheel._model.target import libc_minor_needed
from allwheel._model.wording import listed

_UNREADABLE = (zipfile.BadZipFile, zlib.error, ELFError, ValueError, OverflowError)
_GRAFTED = re.compile(r"[^/]+\.libs/(lib[^/]+?)-[0-9a-f]{8}\.so\.(\d{1,9}(?:\.\d{1,9})*)")
# manylinux leaves it to the machine anyway, and auditwheel must go on checking its symbols.
_IN_THE_POLICY = "zlib"


def following_published(configuration: Configuration, wheel: Path | None, arch: str, size_limit: int) -> Configuration:
    """A driver manager, for one, must be the machine's own copy, which knows the drivers there."""
    options, outside = configuration.options, dict[str, str]()
    # The build does not depend on a wheel that cannot be read.
    with suppress(*_UNREADABLE):
        outside = dict(_left_to_the_machine(wheel, arch, size_limit)) if wheel else {}
    found = set(configuration.found_system_packages)
    if not options.system_packages and "system-packages" not in configuration.cleared:
        found.update(outside.values())
    if not options.exclude_libraries and "exclude-libraries" not in configuration.cleared:
        # By the whole soname: a machine that runs the published wheel need not have another version.
        excluded = (soname for soname, package in outside.items() if package != _IN_THE_POLICY)
        options = replace(options, exclude_libraries=tuple(sorted(excluded)))
    return replace(configuration, options=options, found_system_packages=tuple(sorted(found)))


def _left_to_the_machine(wheel: Path, arch: str, size_limit: int) -> Iterator[tuple[str, str]]:
    """The soname of each library that the table of system packages knows, with its package."""
    with zipfile.ZipFile(wheel) as archive:
        if sum(member.file_size for member in archive.infolist()) > size_limit:
            return
        inside = {Path(name).name.partition(".so")[0] for name in archive.namelist() if ".so" in name}
        for name in archive.namelist():
            if is_loadable(archive.open(name).read(20), arch):
                for soname in _needed(archive.read(name)):
                    library = soname.partition(".so")[0]
                    package = None if library in inside else provider_of("libraries", library.removeprefix("lib"))
                    # A library that was copied in is not compiled again, so it needs no headers.
                    if package and not (package == _IN_THE_POLICY and name.partition("/")[0].endswith(".libs")):
                        yield soname, package


def _needed(binary: bytes) -> list[str]:
    section = ELFFile(io.BytesIO(binary)).get_section_by_name(".dynamic")
    tags = section.iter_tags("DT_NEEDED") if isinstance(section, DynamicSection) else ()
    return [vars(tag)["needed"] for tag in tags]


def older_libraries(wheel: Path, published: Path | None) -> list[str]:
    """A warning, if there are any. The comparison of files goes by names alone."""
    ours, theirs = _versions(wheel), _versions(published) if published else {}
    older = [
        f"{name} ({ours[name]} against {version})"
        for name, version in theirs.items()
        if name in ours and _numbers(ours[name]) < _numbers(version)
    ]
    warning = (
        f"By their file names, these libraries are older than the published wheel's, and may do less: "
        f"{listed(older, 20)}. To get the same, build them in before-all, or use an image that has them."
    )
    return [warning] if older else []


def newer_libc(wheel: Path, published: Path | None) -> list[str]:
    """A warning, if some machines can install only the published wheel."""
    ours, theirs = libc_minor_needed(wheel.name), libc_minor_needed(published.name) if published else None
    if not ours or not theirs or ours <= theirs:
        return []
    return [
        f"This wheel needs glibc 2.{ours}, and the published one 2.{theirs}, so an older system cannot install it. "
        "If you have such systems, build it and its libraries in an image with an older glibc."
    ]


def _versions(wheel: Path) -> dict[str, str]:
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(wheel) as archive:
        return {found[1]: found[2] for found in map(_GRAFTED.fullmatch, sorted(archive.namelist())) if found}
    return {}


def _numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".")]
