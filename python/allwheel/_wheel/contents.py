"""Checks that a wheel has the parts of another, for the option must-contain.

A build seldom fails for an optional library that is missing: it leaves a module out.
"""

import re
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from allwheel._cpu.levels import ARCHS, LEVELS
from allwheel._driver.protocol import Finding, installed_path, part_of

# Tests, metadata, and the variants of stored wheels that name them lib-LEVEL.NAME.
_NOT_A_FEATURE = re.compile(r"(^|/)(tests?/|lib-(x86_64|aarch64)_\w+\.)|^[^/]+\.(dist-info|data)/")
_VARIANT_ENDINGS = tuple(f".{level.name}" for level in LEVELS)


def contents_of(wheel: Path) -> set[str]:
    with zipfile.ZipFile(wheel) as archive:
        return parts_among(archive.namelist())


def parts_among(names: Iterable[str]) -> set[str]:
    """Modules as pkg/a.py or pkg/_b.so, and libraries as libc.so: no tags, hashes or versions."""
    names = (name for name in map(installed_path, names) if not _NOT_A_FEATURE.search(name))
    parts = (part_of(name) for name in names if not name.endswith(_VARIANT_ENDINGS))
    return {part for part in parts if part.endswith((".py", ".so"))}


def as_option(by_arch: Mapping[str, set[str]]) -> list[str]:
    """The value of must-contain. A part that not every architecture has is written ARCH:PART."""
    common = set.intersection(*by_arch.values())
    return [
        *sorted(common),
        *(f"{arch}:{part}" for arch, parts in by_arch.items() for part in sorted(parts - common)),
    ]


def missing_parts(wheel: Path, must_contain: Iterable[str], arch: str) -> Iterator[Finding]:
    """A finding for each, binaries first. A compiled module can stand for a Python one."""
    wanted = {part.removeprefix(f"{arch}:") for part in must_contain}
    wanted = {part for part in wanted if part.partition(":")[0] not in ARCHS}
    present = contents_of(wheel)
    present |= {f"{part.removesuffix('.so')}.py" for part in present}
    yield from map(missing, sorted(wanted - present, key=lambda part: (part.endswith(".py"), part)))


def missing(part: str) -> Finding:
    message = f"The wheel lacks {part}, which the published one has."
    if ".so" in part:
        message += " A library may have been missing or too old: install it with system-packages."
    return Finding("missing-file", part, message)
