"""The level at which a process has loaded a wheel."""

import os
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Literal

from allwheel._cpu.levels import Cpu
from allwheel._installed.choice import chosen_level
from allwheel._installed.packages import Package
from allwheel._installed.process import Process
from allwheel._model.manifest import from_site_packages


@dataclass(frozen=True)
class Loaded:
    state: Literal["loaded", "not loaded", "replaced"]
    level: str | None = None
    possible_levels: tuple[str, ...] = ()
    """Several if they share their files. `level` is then the likeliest."""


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
    in_use = [
        {level for level, file in each.variants.items() if place(file) in process.loaded}
        for each in binaries
    ]
    if not any(in_use):
        # It has loaded only ordinary files.
        return Loaded("loaded", manifest.levels[0], (manifest.levels[0],))
    possible = [
        level for level in manifest.levels if all(level in levels for levels in in_use if levels)
    ]
    expected = chosen_level(possible, cpu, process.variables.get("ALLWHEEL_LEVEL"))
    return Loaded("loaded", expected, tuple(possible))


def _place(package: Package, name: str) -> Path:
    return Path(os.path.normpath(package.info.parent / name))


def _runs_replaced_files(process: Process, package: Package, files: list[str]) -> bool:
    """Before pip deletes a package, it gives its folder a name with a tilde, or moves its files elsewhere."""
    names = {gone.name for gone in process.deleted}
    for file in (PurePosixPath(each) for each in files if each.rpartition("/")[2] in names):
        if _place(package, str(file)) in process.loaded - process.deleted:
            continue
        for gone in process.deleted:
            pairs = zip(reversed(gone.parts), reversed(file.parts), strict=False)
            if all(old == new or old.startswith(("~", "pip-uninstall-")) for old, new in pairs):
                return True
    return False
