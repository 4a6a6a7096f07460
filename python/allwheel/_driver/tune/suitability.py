"""Which levers suit a project, and whether a candidate is still the same wheel."""

from __future__ import annotations

import zipfile
from dataclasses import dataclass

from ..assemble.inventory import Compiled, Inventory
from ..build.builder import LevelWheel
from ..build.published import publishers_among
from ..output import StageError, Step
from ..protocol import WIDTHS, BuildPlan

# Below this, a wheel gets a newer tag just for calling memcpy, and no machine is lost by that.
_OLDEST_GLIBC_IN_USE = 17


def linked_to(inventory: Inventory) -> list[str]:
    """The project's binaries whose symbols other code may bind to, or replace."""

    def is_used(module: Compiled) -> bool:
        if inventory.headers and module.lowest.strong_exports:
            return True
        others = (each.lowest for each in inventory.binaries if each.name != module.name)
        return any(
            module.name in elf.needed or module.lowest.exports & elf.imports for elf in others
        )

    return [
        each.path
        for each in inventory.binaries
        if each.kind == "library" or (each.kind == "module" and is_used(each))
    ]


def refuse_unfit_levers(step: Step, plan: BuildPlan, inventory: Inventory) -> None:
    if "local-binding" in plan.tuning and (libraries := linked_to(inventory)):
        raise StageError(
            step,
            f"tuning has local-binding, which would change how symbols bind in {libraries[0]}, and"
            " other code may link to that. Take it out of the option.",
            bad_input=True,
        )


def usable_levers(plan: BuildPlan, wheel: LevelWheel, inventory: Inventory) -> set[str]:
    """The levers that can change this wheel's speed, and nothing that others rely on."""
    usable = {"pgo"}
    # Whoever links to such a file has a compiler of their own.
    if not any(name.endswith((".a", ".o")) for name in wheel.own_files):
        usable.add("lto")
    sources = (source for record in wheel.records.all for source in record.sources)
    if all(source.endswith(".rs") for source in sources):
        return usable
    # Unlike GCC, Clang inlines an exported function, which other code then cannot replace.
    # Its flag against that would stop it from inlining templates too.
    usable |= set() if linked_to(inventory) else {"clang", "local-binding"}
    usable |= {"unroll", "always-vectorise"}
    if any(record.at_o2 and record.sources for record in wheel.records.all):
        usable.add("O3")
    if plan.reorder_math:
        usable.add("reorder-math")
    if "__AVX512F__" in wheel.level.macros and WIDTHS.isdisjoint(plan.tuning):
        usable |= WIDTHS
    return usable


@dataclass(frozen=True)
class Surface:
    """What others can see of a level's wheel."""

    names: frozenset[str]
    exports: frozenset[tuple[str, str]]
    publishers: frozenset[str]
    """The binaries that stay the publisher's, which can hold the others at the lowest level."""
    glibc: int
    code: tuple[str, ...]

    def can_replace(self, other: Surface) -> bool:
        """Whether nothing is lost. A build may drop a module or OpenMP for another compiler."""
        return (
            self.names == other.names
            and self.exports >= other.exports
            and self.publishers <= other.publishers
            and self.glibc <= other.glibc
        )


def surface_of(plan: BuildPlan, wheel: LevelWheel, inventory: Inventory) -> Surface:
    level, folder = wheel.level.name, plan.workspace.folder_of(wheel.level)
    own = {each.path: each.by_level[level] for each in inventory.binaries if each.is_own}
    with zipfile.ZipFile(wheel.path) as archive:
        names = frozenset(archive.namelist())
    exports = frozenset(
        (path, name) for path, elf in own.items() for name in elf.strong_exports | elf.hooks
    )
    glibc = max(wheel.oldest_glibc(plan), _OLDEST_GLIBC_IN_USE)
    code = tuple(elf.fingerprint(folder) for elf in own.values())
    return Surface(names, exports, publishers_among(wheel.differences), glibc, code)
