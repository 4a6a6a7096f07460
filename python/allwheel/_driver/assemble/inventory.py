"""Unpacks the levels' wheels, lines up their files, and works out how the binaries link."""

from __future__ import annotations

import filecmp
import os
import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath

from ..build.builder import LevelWheel
from ..build.unpacking import binaries_tied_to, unpack
from ..elf import Elf, read_elf
from ..output import StageError, Step
from ..protocol import BinaryKind, BuildPlan

HEADER_ENDINGS = (".h", ".hh", ".hpp", ".hxx", ".h++", ".cuh")
_REWRITTEN = re.compile(r"[^/]+\.dist-info/(RECORD|WHEEL|sboms/.*)")


class Compiled:
    """One binary of the wheel, as each level compiled it.

    Both mappings are by level, lowest first. `build_folders` has every level of the wheel, and
    `by_level` those that have the binary: only a grafted library or a program may lack some.
    """

    def __init__(
        self, path: str, kind: BinaryKind, by_level: dict[str, Elf], build_folders: dict[str, Path]
    ) -> None:
        self.path = path
        self.kind = kind
        self.by_level = by_level
        self.name = PurePosixPath(path).name
        self.lowest = next(iter(by_level.values()))
        self.is_module = kind == "module"
        self.is_own = kind in ("module", "library")
        """It is the project's, and of a kind that a forwarder can stand in for."""
        self.missing_levels = [level for level in build_folders if level not in by_level]
        self.needs: dict[str, Compiled] = {}
        """The wheel's binaries that it links to, by the names that it uses. `link` fills this."""
        self._build_folders = build_folders

    def link(self, binaries: list[Compiled]) -> None:
        """Finds each needed library among `binaries`: by file name or soname, and the nearest."""
        libraries = [each for each in binaries if each.kind != "executable"]
        for needed in sorted({name for elf in self.by_level.values() for name in elf.needed}):
            name = PurePosixPath(needed).name
            matches = [each for each in libraries if each.name == name]
            if matches := matches or [each for each in libraries if each.lowest.soname == name]:
                self.needs[needed] = max(
                    matches, key=lambda each: len(os.path.commonpath([each.path, self.path]))
                )

    def on_every_level(self, names: Callable[[Elf], frozenset[str]]) -> frozenset[str]:
        return frozenset.intersection(*map(names, self.by_level.values()))

    @cached_property
    def closure(self) -> list[Compiled]:
        """The binary, and all in the wheel that loading it loads."""
        found = [self]
        for binary in found:
            found += dict.fromkeys(each for each in binary.needs.values() if each not in found)
        return found

    @cached_property
    def _fingerprints(self) -> dict[str, str]:
        folders = self._build_folders
        return {level: elf.fingerprint(folders[level]) for level, elf in self.by_level.items()}

    def content(self, level: str) -> tuple[str, ...]:
        """A key that is equal for two levels only if the file and all that it links to are."""
        return tuple(each._fingerprints[level] for each in self.closure if each.is_own)

    @cached_property
    def varies(self) -> bool:
        return len(set(map(self.content, self._build_folders))) > 1

    @property
    def identity(self) -> tuple[str, ...]:
        """A key that is equal for copies such as libx.so and libx.so.1, since a wheel has no links.

        They are one library, with one state.
        """
        if self.kind == "library" and self.lowest.soname:
            return self.path.rpartition(".so")[0] or self.path, self.lowest.soname
        return (self.path,)


@dataclass(frozen=True)
class Inventory:
    """The files of all levels."""

    tree: Path
    """The lowest level's files, which are left as they are."""
    levels: list[str]
    binaries: list[Compiled]
    """In the order of their paths."""
    headers: list[str]
    differing: dict[str, list[str]]
    """The other files that are not the same on every level, each with the binaries tied to it."""

    @cached_property
    def own(self) -> list[Compiled]:
        return [each for each in self.binaries if each.is_own]

    @property
    def levels_are_alike(self) -> bool:
        """Whether there are several, and all compiled to the same code."""
        return len(self.levels) > 1 and not any(each.varies for each in self.own)


def take_inventory(step: Step, plan: BuildPlan, wheels: list[LevelWheel]) -> Inventory:
    folders = {wheel.level.name: plan.workspace.folder_of(wheel.level) for wheel in wheels}
    trees = [folder / "unpacked" for folder in folders.values()]
    found: dict[str, dict[str, Elf]] = defaultdict(dict)
    plain: dict[str, list[Path]] = defaultdict(list)
    for wheel, tree in zip(wheels, trees):
        for name in unpack(wheel.path, tree):
            if elf := read_elf(tree / name, plan.workspace.arch):
                found[name][wheel.level.name] = elf
            elif not _REWRITTEN.fullmatch(name):
                plain[name].append(tree / name)

    binaries = [
        Compiled(name, _kind(name, by_level, wheels), by_level, folders)
        for name, by_level in sorted(found.items())
    ]
    for binary in binaries:
        binary.link(binaries)
        if binary.is_own and (missing := binary.missing_levels):
            raise StageError(
                step,
                f"{binary.path} was built for {', '.join(binary.by_level)} but not for "
                f"{', '.join(missing)}. The log of {missing[0]} shows why: fix that, or ship only "
                "the former with the levels option.",
            )
    own = [each.path for each in binaries if each.is_own]
    headers, differing = [], {}
    for name, copies in sorted(plain.items()):
        if name.endswith(HEADER_ENDINGS) and trees[0] / name in copies:
            headers.append(name)
        are_equal = (filecmp.cmp(copies[0], copy, shallow=False) for copy in copies[1:])
        if len(copies) < len(trees) or not all(are_equal):
            differing[name] = binaries_tied_to(copies, own)
    return Inventory(trees[0], list(folders), binaries, headers, differing)


def _kind(name: str, by_level: dict[str, Elf], wheels: list[LevelWheel]) -> BinaryKind:
    elf = next(iter(by_level.values()))
    # Executables first: auditwheel moves those that need a grafted library.
    if elf.is_executable:
        return "executable"
    if not any(name in wheel.own_files for wheel in wheels):
        return "grafted"
    return "module" if elf.hooks else "library"
