"""Reads a wheel that anyone may have built: what it is for, and which binaries it has."""

import platform
import re
import zipfile
from pathlib import Path

from elftools.elf.dynamic import DynamicSegment
from elftools.elf.elffile import ELFFile
from elftools.elf.enums import ENUM_DT_FLAGS_1
from packaging.utils import InvalidWheelFilename, parse_wheel_filename

from allwheel._cpu.levels import ARCHS, levels_of
from allwheel._driver.protocol import Binary, BinaryKind, is_grafted
from allwheel._errors import InputError
from allwheel._model.target import Target, this_python, wheel_covers
from allwheel._wheel.binaries import read_binaries, sections_of


def target_of(wheel: Path) -> Target:
    """A target that can install the wheel: this machine's Python, if that can."""
    try:
        tags = parse_wheel_filename(wheel.name)[3]
    except InvalidWheelFilename as error:
        raise InputError(f"{error}. Give a .whl file with its original name.") from None
    versions = sorted(
        re.findall(r"cp3(\d+t?)\b", " ".join(f"{tag.abi} {tag.interpreter}" for tag in tags))
    )
    python = this_python()
    if versions and not wheel_covers(wheel.name, python):
        python = f"3.{versions[-1]}"
    if {tag.platform for tag in tags} == {"any"}:
        return Target(python, platform.machine())
    for target in (Target(python, arch) for arch in ARCHS):
        if target.has_platform_of(wheel.name):
            return target
    raise InputError(
        f"{wheel.name} is not for glibc Linux on {' or '.join(ARCHS)}. Check a manylinux wheel."
    )


def binaries_in(archive: zipfile.ZipFile, arch: str) -> list[Binary]:
    """A wheel's binaries, each taken to be for the lowest level."""
    lowest = levels_of(arch)[0].name
    return [
        Binary(name, kind or ("grafted" if is_grafted(name) else "library"), lowest)
        for name, kind in read_binaries(archive, arch, _kind, None)
    ]


def _kind(elf: ELFFile) -> BinaryKind | None:
    """None for a library, which only its folder can tell from a grafted one."""
    dynamic = (each for each in elf.iter_segments() if isinstance(each, DynamicSegment))
    tags = {tag["d_tag"]: tag["d_val"] for each in dynamic for tag in each.iter_tags()}
    if (
        elf["e_type"] == "ET_EXEC"
        or "DT_DEBUG" in tags
        or tags.get("DT_FLAGS_1", 0) & ENUM_DT_FLAGS_1["DF_1_PIE"]
    ):
        return "executable"
    return "module" if re.search(rb"\0Py(Init|ModExport)U?_", sections_of(elf, ".dynstr")) else None
