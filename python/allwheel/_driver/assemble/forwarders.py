"""Compiles the forwarders, in the runner, so that they need no newer glibc than the variants do."""

from __future__ import annotations

import hashlib
import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from ..commands import must_run
from ..output import StageError, Step
from ..protocol import BuildPlan
from .inventory import Compiled


class ForwarderFactory:
    def __init__(self, step: Step, plan: BuildPlan, wheel_identity: str) -> None:
        self.step = step
        self.plan = plan
        self.workspace = plan.workspace
        self.folder = plan.workspace.work / "forwarders"
        self.folder.mkdir()
        compiler = next(filter(None, map(shutil.which, ("gcc", "cc", "clang"))), None)
        if not compiler:
            raise StageError(step, "there is no C compiler on PATH for the forwarder. Install GCC.")
        sources = plan.workspace.toolbox / "forwarder"
        self._compile = [compiler, *plan.baseline_flags, "-fPIC", "-g0", f"-I{sources}"]
        symbol = f"allwheel_limits_{hashlib.sha256(wheel_identity.encode()).hexdigest()[:16]}"
        self._run("-Os", f'-DWHEEL_SYMBOL="{symbol}"', "-c", str(sources / "forwarder.c"), "-o", "forwarder.o")

    def make(self, binary: Compiled, variants: Mapping[int, str], destination: Path) -> None:
        """`variants` has each shipped level's file name, by the level's index."""
        (self.folder / "exports.c").write_text(_source(binary, variants, self.plan.level_count))
        soname = ["-Xlinker", f"-soname={binary.lowest.soname}"] if binary.lowest.soname else []
        # Bound at once, because a resolver may run before lazy binding is ready. Never unloaded, like its variant.
        link = ["-shared", "-s", "-Wl,-z,now,-z,nodelete,-z,noexecstack,--build-id=sha1", *soname]
        self._run("exports.c", "forwarder.o", *link, "-ldl", "-o", str(destination))

    def _run(self, *arguments: str) -> None:
        must_run(self.step, "compiling a forwarder", [*self._compile, *arguments], os.environ, self.folder)


def _source(binary: Compiled, variants: Mapping[int, str], level_count: int) -> str:
    copies = list(binary.by_level.values())
    hooks = frozenset.intersection(*(elf.hooks for elf in copies))
    # Inlining differs by level, so a weak symbol counts only if every level has it.
    weak = frozenset.intersection(*(elf.weak_exports for elf in copies))
    if binary.kind == "module":
        # These are C++ templates, of which every user has its own copy.
        weak = frozenset(name for name in weak if not name.startswith("_Z"))
    exports = sorted(weak.union(*(elf.strong_exports for elf in copies)))
    names = ", ".join(_c_string(variants[index]) if index in variants else "0" for index in range(level_count))
    lines = [
        '#include "forwarder.h"',
        f"const char allwheel_name[] = {_c_string(binary.path)};",
        f"const char *const allwheel_variants[] = {{{names}}};",
        *(f'ALLWHEEL_HOOK({number}, "{name}")' for number, name in enumerate(sorted(hooks))),
        *(f'ALLWHEEL_EXPORT({number}, "{name}")' for number, name in enumerate(exports)),
        *(["ALLWHEEL_OPEN_EARLY"] if exports or not hooks else []),
    ]
    return "\n".join(lines) + "\n"


def _c_string(text: str) -> str:
    return '"' + "".join(f"\\{byte:03o}" for byte in os.fsencode(text)) + '"'
