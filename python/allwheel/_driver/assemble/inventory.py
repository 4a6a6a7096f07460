"""Unpacks the levels' wheels, and lines up their files."""

from __future__ import annotations

import filecmp
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from ..build.builder import LevelWheel
from ..build.unpacking import binaries_tied_to, unpack
from ..elf import Elf, read_elf
from ..output import StageError, Step
from ..protocol import BinaryKind, BuildPlan

HEADER_ENDINGS = (".h", ".hh", ".hpp", ".hxx", ".h++", ".cuh")
_REWRITTEN = re.compile(r"[^/]+\.dist-info/(RECORD|WHEEL|sboms/.*)")


@dataclass(frozen=True)
class Compiled:
    """A binary as each level compiled it."""

    path: str
    kind: BinaryKind
    by_level: dict[str, Elf]
    """By level, lowest first. Only a grafted library may lack some."""

    @property
    def lowest(self) -> Elf:
        return next(iter(self.by_level.values()))

    @property
    def name(self) -> str:
        return PurePosixPath(self.path).name

    @property
    def is_own(self) -> bool:
        """Whether it is the project's, and of a kind that a forwarder can stand in for."""
        return self.kind in ("module", "library")

    def on_every_level(self, names: Callable[[Elf], frozenset[str]]) -> frozenset[str]:
        return frozenset.intersection(*map(names, self.by_level.values()))


@dataclass(frozen=True)
class Inventory:
    tree: Path
    """The lowest level's files, which are left as they are."""
    binaries: list[Compiled]
    headers: list[str]
    differing: dict[str, list[str]]
    """The other files that are not the same on every level, each with the binaries that go with it."""


def take_inventory(step: Step, plan: BuildPlan, wheels: list[LevelWheel]) -> Inventory:
    trees = {
        wheel.level.name: plan.workspace.folder_of(wheel.level) / "unpacked" for wheel in wheels
    }
    found: dict[str, dict[str, Elf]] = {}
    plain: dict[str, set[str]] = {}
    for wheel in wheels:
        level = wheel.level.name
        for name in unpack(wheel.path, trees[level]):
            elf = read_elf(trees[level] / name, plan.workspace.arch)
            if elf:
                found.setdefault(name, {})[level] = elf
            elif not _REWRITTEN.fullmatch(name):
                plain.setdefault(name, set()).add(level)

    own_files = frozenset().union(*(wheel.own_files for wheel in wheels))
    binaries = [
        Compiled(name, _kind(name, each, own_files), each) for name, each in sorted(found.items())
    ]
    for binary in binaries:
        lacking = [level for level in trees if level not in binary.by_level]
        if lacking and binary.is_own:
            raise StageError(
                step,
                f"{binary.path} was built for {', '.join(binary.by_level)} but not for"
                f" {', '.join(lacking)}. The log of {lacking[0]} shows why: fix that, or ship only"
                " the former with the levels option.",
            )
    lowest = next(iter(trees.values()))
    own = [each.path for each in binaries if each.is_own]
    differing = {
        name: binaries_tied_to([tree / name for tree in trees.values()], own)
        for name, levels in sorted(plain.items())
        if not _is_same_everywhere(name, levels, trees)
    }
    headers = [
        name for name in sorted(plain) if name.endswith(HEADER_ENDINGS) and (lowest / name).exists()
    ]
    return Inventory(lowest, binaries, headers, differing)


def _kind(name: str, by_level: dict[str, Elf], own_files: frozenset[str]) -> BinaryKind:
    elf = next(iter(by_level.values()))
    # Executables first: auditwheel moves those that need a grafted library.
    if elf.is_executable:
        return "executable"
    if name not in own_files:
        return "grafted"
    return "module" if elf.hooks else "library"


def _is_same_everywhere(name: str, levels: set[str], trees: dict[str, Path]) -> bool:
    first, *others = (tree / name for tree in trees.values())
    return len(levels) == len(trees) and all(
        filecmp.cmp(first, other, shallow=False) for other in others
    )
