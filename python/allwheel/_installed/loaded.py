"""The level at which a process has loaded a wheel."""

import os
import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Literal

from elftools.common.exceptions import ELFError
from elftools.elf.constants import P_FLAGS
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection

from allwheel._cpu.levels import Cpu, levels_of
from allwheel._installed.choice import chosen_level, level_within
from allwheel._installed.packages import Package
from allwheel._installed.process import Process
from allwheel._model.manifest import from_site_packages

# `struct limits` of csrc/forwarder/agreement.h, and how it lies in a file: not yet known, and before the wheel's name.
_LIMITS = struct.Struct("bbbx")
_STATE = re.compile(rb"\0{4}allwheel-[0-9a-f]{16}\0")
_RELEASED_SYMBOL = "allwheel_limits_"


@dataclass(frozen=True)
class Loaded:
    state: Literal["loaded", "not loaded", "replaced"]
    level: str | None = None
    possible_levels: tuple[str, ...] = ()
    """Several if they share their files and the process's memory cannot be read. `level` is then the likeliest."""


def loaded_by(process: Process, package: Package, cpu: Cpu) -> Loaded:
    files = package.files()
    if _runs_replaced_files(process, package, files):
        return Loaded("replaced")
    if not any(_place(package, file) in process.loaded for file in files):
        return Loaded("not loaded")
    if not (manifest := package.manifest):
        return Loaded("loaded")

    def place(name: str) -> Path:
        return _place(package, from_site_packages(name))

    binaries = [each for each in manifest.binaries if each.variants]
    forwarders = [place(each.path) for each in binaries if place(each.path) in process.loaded]
    in_use = [{level for level, file in each.variants.items() if place(file) in process.loaded} for each in binaries]
    if not any(in_use):
        # It has loaded only ordinary files.
        return Loaded("loaded", manifest.levels[0], (manifest.levels[0],))
    possible = [level for level in manifest.levels if all(level in levels for levels in in_use if levels)]
    if len(possible) != 1 and (limits := _agreed_limits(process, forwarders)):
        agreed = level_within(manifest.levels, [level.name for level in levels_of(cpu.arch)], *limits)
        possible = [agreed] if agreed else possible
    expected = chosen_level(possible, cpu, process.variables.get("ALLWHEEL_LEVEL"))
    return Loaded("loaded", expected, tuple(possible))


def _place(package: Package, name: str) -> Path:
    return Path(os.path.normpath(package.info.parent / name))


def _runs_replaced_files(process: Process, package: Package, files: list[str]) -> bool:
    """Before pip deletes a package, it gives its folder a name with a tilde, or moves its files elsewhere."""
    names = {gone.name for gone in process.deleted}
    for file in (PurePosixPath(each) for each in files if each.rpartition("/")[2] in names):
        if _place(package, str(file)) in process.loaded.keys() - process.deleted:
            continue
        for gone in process.deleted:
            pairs = zip(reversed(gone.parts), reversed(file.parts), strict=False)
            if all(old == new or old.startswith(("~", "pip-uninstall-")) for old, new in pairs):
                return True
    return False


def _agreed_limits(process: Process, forwarders: list[Path]) -> tuple[int, int] | None:
    """The CPU's level and the ceiling, as the forwarders found them when the first was loaded."""
    with suppress(OSError, ELFError, struct.error):
        for forwarder in forwarders:
            for offset in _places_of_limits(forwarder):
                known, cpu_level, ceiling = _LIMITS.unpack(process.memory(process.loaded[forwarder] + offset, 4))
                if known:
                    return cpu_level, ceiling
    return None


def _places_of_limits(forwarder: Path) -> Iterator[int]:
    with forwarder.open("rb") as file:
        elf = ELFFile(file)
        for segment in elf.iter_segments("PT_LOAD"):
            if segment["p_flags"] & P_FLAGS.PF_W and (found := _STATE.search(segment.data())):
                yield segment["p_vaddr"] + found.start()
        # Wheels of the first release keep them in a symbol.
        if isinstance(symbols := elf.get_section_by_name(".dynsym"), SymbolTableSection):
            yield from (each["st_value"] for each in symbols.iter_symbols() if each.name.startswith(_RELEASED_SYMBOL))
