"""Reads a wheel that anyone may have built: what it is for, and which binaries it has."""

import platform
import re
import zipfile
from pathlib import Path

from packaging.utils import InvalidWheelFilename, parse_wheel_filename

from allwheel._cpu.levels import ARCHS, levels_of
from allwheel._driver.protocol import Binary, BinaryKind, is_loadable
from allwheel._errors import InputError
from allwheel._model.target import Target, this_python, wheel_covers


def target_of(wheel: Path) -> Target:
    """One that can install it."""
    try:
        tags = parse_wheel_filename(wheel.name)[3]
    except InvalidWheelFilename as error:
        raise InputError(f"{error}. Give a .whl file with its original name.") from None
    versions = sorted(re.findall(r"cp3(\d+t?)\b", " ".join(f"{tag.abi} {tag.interpreter}" for tag in tags)))
    python = this_python() if not versions or wheel_covers(wheel.name, this_python()) else f"3.{versions[-1]}"
    if {tag.platform for tag in tags} == {"any"}:
        return Target(python, platform.machine())
    for target in (Target(python, arch) for arch in ARCHS):
        if target.has_platform_of(wheel.name):
            return target
    raise InputError(f"{wheel.name} is not for glibc Linux on {' or '.join(ARCHS)}. Check a manylinux wheel.")


def binaries_in(archive: zipfile.ZipFile, arch: str) -> list[Binary]:
    binaries = []
    for name in archive.namelist():
        with archive.open(name) as file:
            if not is_loadable(file.read(20), arch):
                continue
        is_module = re.search(r"(^|/)(\w+\.(cpython-[\w-]+|abi3t?)|(?!lib)\w+)\.so$", name)
        kind: BinaryKind = (
            "grafted" if ".libs/" in name else "module" if is_module else "library" if ".so" in name else "executable"
        )
        binaries.append(Binary(name, kind, levels_of(arch)[0].name))
    return binaries
