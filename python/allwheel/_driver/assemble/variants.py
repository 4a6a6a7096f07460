"""Turns the lowest level's files into those of the final wheel: variants side by side, forwarders in front."""

from __future__ import annotations

import os
import shutil
from pathlib import Path, PurePosixPath

from ..build.builder import LevelWheel
from ..commands import must_run
from ..environments import find_tool
from ..output import StageError, Step, listed
from ..protocol import BuildPlan
from .forwarders import ForwarderFactory
from .inventory import Compiled, Inventory


class Assembler:
    def __init__(self, step: Step, plan: BuildPlan, wheels: list[LevelWheel], inventory: Inventory) -> None:
        self.step = step
        self.plan = plan
        self.workspace = plan.workspace
        self.wheels = wheels
        self.tree = inventory.tree
        self.binaries = inventory.binaries
        self.levels = [wheel.level.name for wheel in wheels]
        self.warnings: list[str] = []
        self._own = {each.path: each for each in self.binaries if each.kind in ("module", "library")}
        if not self._own:
            cause = "the project has programs but no compiled extension or library, so there is nothing to dispatch."
            raise StageError(step, f"{cause} Build it with cibuildwheel.", bad_input=True)
        self._needs = {each.path: self._needs_in_wheel(each) for each in self.binaries if each.kind != "grafted"}
        self.variants = self._choose_variants()
        """For each binary that gets a forwarder, each level's file."""

    def _needs_in_wheel(self, binary: Compiled) -> dict[str, str]:
        """The wheel's own binaries that it links to, by the name that it uses for each."""
        needs = {}
        for needed in {name for elf in binary.by_level.values() for name in elf.needed}:
            name = PurePosixPath(needed).name
            matches = [each.path for each in self._own.values() if each.name == name]
            matches = matches or [each.path for each in self._own.values() if each.lowest.soname == name]
            if matches:
                needs[needed] = max(matches, key=lambda path: len(os.path.commonpath([path, binary.path])))
        return needs

    def _with_all_needed(self, paths: list[str]) -> list[str]:
        found = list(paths)
        for path in found:
            found += sorted(set(self._needs[path].values()) - set(found))
        return found

    def _choose_variants(self) -> dict[str, dict[str, str]]:
        # A forwarder cannot carry symbol versions, and programs outside the wheel may ask for them.
        versioned = [
            each.path for each in self._own.values() if each.kind == "library" and each.lowest.defines_versions
        ]
        fixed = [path for path in self._with_all_needed(versioned) if self._own[path].kind == "library"]
        has_modules = any(each.kind == "module" for each in self._own.values())
        prints = {
            (path, wheel.level.name): binary.by_level[wheel.level.name].fingerprint(
                self.workspace.folder_of(wheel.level)
            )
            for path, binary in self._own.items()
            for wheel in self.wheels
        }
        held_back = [path for path in fixed if len({prints[path, level] for level in self.levels}) > 1]
        if held_back:
            self.warnings.append(f"Shipped at the lowest level only, because of symbol versions: {listed(held_back)}.")

        variants: dict[str, dict[str, str]] = {}
        stored: dict[tuple[object, ...], str] = {}
        for path, binary in self._own.items():
            # Two levels' copies of a file are the same only if all that they link to is the same too.
            closure = [each for each in self._with_all_needed([path]) if each not in fixed]
            # A wheel has no links, so libx.so and libx.so.1 are copies; they must still share their state.
            identity = (PurePosixPath(path).parent, binary.lowest.soname if binary.kind == "library" else "")
            chosen = {}
            for level in self.levels:
                key = (*identity, identity[1] or path, *(prints[each, level] for each in closure))
                chosen[level] = stored.setdefault(key, str(PurePosixPath(path).with_name(f"lib-{level}.{binary.name}")))
            varies = len(set(chosen.values())) > 1
            if path not in fixed and (binary.kind == "module" or varies or not has_modules):
                variants[path] = chosen
        return variants

    def assemble(self) -> None:
        for binary in self.binaries:
            if binary.path in self.variants:
                self._place_variants(binary)
            elif binary.kind == "grafted":
                _move(binary.lowest.path, self.tree / binary.path)
            elif self.levels[0] in binary.by_level:
                self._link_to_variants(binary, self.levels[0], self.tree / binary.path)

        factory = ForwarderFactory(self.step, self.plan, " ".join([self.wheels[0].path.name, *self.levels]))
        for path, chosen in self.variants.items():
            names = {wheel.level.index: PurePosixPath(chosen[wheel.level.name]).name for wheel in self.wheels}
            factory.make(self._own[path], names, self.tree / path)

    def _place_variants(self, binary: Compiled) -> None:
        linked_to = any(binary.path in needs.values() for needs in self._needs.values())
        for level, variant in self.variants[binary.path].items():
            file = self.tree / variant
            if not file.exists():
                _move(binary.by_level[level].path, file)
                self._link_to_variants(binary, level, file)
            if linked_to and binary.lowest.soname:
                # The loader also finds a library by this name once it is loaded.
                self._patch(file, "--set-soname", file.name)

    def _link_to_variants(self, binary: Compiled, level: str, file: Path) -> None:
        """Linking past the forwarder keeps what it cannot carry: thread-local data and copy relocations."""
        for needed, path in sorted(self._needs[binary.path].items()):
            if path in self.variants:
                variant = PurePosixPath(self.variants[path][level]).name
                self._patch(file, "--replace-needed", needed, str(PurePosixPath(needed).with_name(variant)))

    def _patch(self, file: Path, *arguments: str) -> None:
        command = [find_tool(self.workspace, "patchelf") or "patchelf", *arguments, str(file)]
        must_run(self.step, "patchelf", command, os.environ, self.tree)


def _move(source: Path, destination: Path) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    shutil.move(source, destination)
