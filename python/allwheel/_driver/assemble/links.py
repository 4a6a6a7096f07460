"""How a wheel's binaries depend on each other, and which of them differ between levels."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

from .inventory import Compiled


class Links:
    def __init__(self, binaries: list[Compiled], build_folders: Mapping[str, Path]) -> None:
        """`build_folders` are by level, lowest first."""
        self.levels = list(build_folders)
        self.binaries = {each.path: each for each in binaries}
        self.own = [each for each in binaries if each.is_own]
        self.needs = {each.path: self._needs_in_wheel(each) for each in binaries}
        """For each binary, those of the wheel that it links to, by the name that it uses for them."""
        self._prints = {
            (each.path, level): each.by_level[level].fingerprint(folder)
            for each in self.own
            for level, folder in build_folders.items()
        }

    def _needs_in_wheel(self, binary: Compiled) -> dict[str, str]:
        libraries = [each for each in self.binaries.values() if each.kind != "executable"]
        needs = {}
        for needed in sorted({name for elf in binary.by_level.values() for name in elf.needed}):
            name = PurePosixPath(needed).name
            matches = [each.path for each in libraries if each.name == name]
            matches = matches or [each.path for each in libraries if each.lowest.soname == name]
            if matches:
                needs[needed] = max(
                    matches, key=lambda path: len(os.path.commonpath([path, binary.path]))
                )
        return needs

    def closure(self, path: str) -> list[Compiled]:
        """The binary, and all in the wheel that loading it loads."""
        found = [path]
        for each in found:
            found += sorted(set(self.needs[each].values()) - set(found))
        return [self.binaries[each] for each in found]

    def content(self, path: str, level: str) -> tuple[str, ...]:
        """Two levels' copies of a file are the same only if all that they link to is the same too."""
        return tuple(self._prints[each.path, level] for each in self.closure(path) if each.is_own)

    def varies(self, path: str) -> bool:
        return len({self.content(path, level) for level in self.levels}) > 1

    def identity(self, binary: Compiled) -> tuple[str, ...]:
        """A wheel has no links, so libx.so and libx.so.1 are copies. They are one library, with one state."""
        if binary.kind == "library" and binary.lowest.soname:
            return binary.path.rpartition(".so")[0] or binary.path, binary.lowest.soname
        return (binary.path,)
