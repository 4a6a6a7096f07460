"""The level that a wheel's forwarders choose, and the one that a process has loaded."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Literal

from allwheel._cpu.levels import Cpu
from allwheel._installed.packages import Package
from allwheel._installed.process import Process
from allwheel._model.manifest import from_site_packages


@dataclass(frozen=True)
class Loaded:
    """How a process uses a package. "replaced" means that it runs an earlier install's files."""

    state: Literal["loaded", "not loaded", "replaced"]
    level: str | None = None
    possible_levels: tuple[str, ...] = ()
    """Several if they share their files. `level` is then the likeliest."""


def chosen_level(shipped: Sequence[str], cpu: Cpu, ceiling: str | None) -> str | None:
    """The level that an import takes, as in csrc/forwarder/choice.h. None if the CPU runs none.

    `ceiling` is the value of ALLWHEEL_LEVEL.
    """
    chosen, is_above_ceiling = None, False
    for level in cpu.levels:
        # The lowest shipped level is taken even above the ceiling.
        if level.name in shipped and not (chosen and is_above_ceiling):
            chosen = level.name
        is_above_ceiling |= level.name == ceiling
    return chosen


def loaded_by(process: Process, package: Package, cpu: Cpu) -> Loaded:
    """Goes by the files that the process has mapped."""
    files = package.files()
    if _runs_replaced_files(process, package, files):
        return Loaded("replaced")
    if not any(_place(package, file) in process.loaded for file in files):
        return Loaded("not loaded")
    if not (manifest := package.manifest):
        return Loaded("loaded")
    # For each binary of which it has loaded a variant, the levels that share that file.
    in_use = []
    for binary in manifest.binaries:
        levels = {
            level
            for level, file in binary.variants.items()
            if _place(package, from_site_packages(file)) in process.loaded
        }
        if levels:
            in_use.append(levels)
    if not in_use:
        # It has loaded only ordinary files.
        return Loaded("loaded", manifest.levels[0], (manifest.levels[0],))
    possible = [level for level in manifest.levels if all(level in levels for levels in in_use)]
    expected = chosen_level(possible, cpu, process.variables.get("ALLWHEEL_LEVEL"))
    return Loaded("loaded", expected, tuple(possible))


def _place(package: Package, name: str) -> Path:
    return Path(os.path.normpath(package.info.parent / name))


def _runs_replaced_files(process: Process, package: Package, files: list[str]) -> bool:
    """Whether the process has mapped a file of the package that has since been deleted.

    Before pip deletes a package, it gives its folder a name with a tilde, or moves its files.
    """
    names = {gone.name for gone in process.deleted}
    for file in (PurePosixPath(each) for each in files if each.rpartition("/")[2] in names):
        if _place(package, str(file)) in process.loaded - process.deleted:
            continue
        for gone in process.deleted:
            pairs = zip(reversed(gone.parts), reversed(file.parts), strict=False)
            if all(old == new or old.startswith(("~", "pip-uninstall-")) for old, new in pairs):
                return True
    return False
