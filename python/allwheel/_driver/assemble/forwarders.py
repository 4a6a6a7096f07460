"""Compiles the forwarders, in the runner, so that they need no newer glibc than the variants do."""

from __future__ import annotations

import hashlib
import os
import re
import shutil
from collections.abc import Iterable
from pathlib import Path

from ..commands import must_run
from ..output import StageError, Step
from ..protocol import BuildPlan
from .interfaces import Interface

# Assemblers take every byte beyond ASCII for a letter.
_ASSEMBLER_NAME = re.compile(r"(?![0-9.$])[\w.$\x80-\U0010ffff]+", re.ASCII)


class ForwarderCompiler:
    """Links csrc/forwarder, which it compiles once, with a generated source for each binary."""

    def __init__(self, step: Step, plan: BuildPlan, wheel_name: str, levels: list[str]) -> None:
        self._step = step
        self._plan = plan
        self._wheel = _digest(wheel_name, *levels)
        self._folder = plan.workspace.work / "forwarders"
        self._folder.mkdir()
        compiler = next(filter(None, map(shutil.which, ("gcc", "cc", "clang"))), None)
        if not compiler:
            raise StageError(step, "there is no C compiler on PATH for the forwarder. Install GCC.")
        sources = plan.workspace.toolbox / "forwarder"
        self._command = [compiler, *plan.baseline_flags, "-fPIC", "-g0", f"-I{sources}"]
        # No PLT, because a resolver may run before lazy binding is ready.
        options = ["-Os", "-fno-plt", f'-DWHEEL_NAME="allwheel-{self._wheel}"']
        self._compile("forwarder.o", *options, "-c", f"{sources}/forwarder.c")

    def make(self, interface: Interface, files: dict[str, str], tree: Path) -> None:
        """Writes one forwarder into `tree`. `files` has its variant for each level."""
        elf = interface.binary.lowest
        (self._folder / "exports.c").write_text(self._source(interface, files))
        link = ["-z", "lazy" if interface.required else "now", "-z", "noexecstack"]
        link += ["--build-id=sha1"] + ([f"-soname={elf.soname}"] if elf.soname else [])
        if elf.search_path and interface.needed:
            tag = "--disable-new-dtags" if elf.search_path_is_inherited else "--enable-new-dtags"
            link += [tag, f"-rpath={elf.search_path}"]
        link += ["--push-state", "--no-as-needed"]
        link += [*map(self._stub, interface.needed), "--pop-state"]
        to_linker = [word for each in link for word in ("-Xlinker", each)]
        output = tree / interface.binary.path
        self._compile(output, "-shared", "-s", "exports.c", "forwarder.o", "-ldl", *to_linker)

    def _stub(self, soname: str) -> str:
        """An empty library to link against, which makes the forwarder need that name."""
        stub = f"stub-{_digest(soname)}.so"
        if not (self._folder / stub).exists():
            empty = ["-shared", "-nostdlib", "-xc", os.devnull]
            self._compile(stub, *empty, "-Xlinker", f"-soname={soname}")
        return stub

    def _source(self, interface: Interface, files: dict[str, str]) -> str:
        """The C source that tells the forwarder about one binary. forwarder.h has the macros."""
        binary, table = interface.binary, ["0"] * self._plan.level_count
        for level in self._plan.levels:
            if level.name in files:
                table[level.index] = _c_string(Path(files[level.name]).name)
        hooks = sorted(binary.on_every_level(lambda elf: elf.hooks))
        lines = [
            '#include "forwarder.h"',
            f"const char allwheel_name[] = {_c_string(binary.path)};",
            f"const char *const allwheel_variants[] = {{{', '.join(table)}}};",
            *_numbered("ALLWHEEL_HOOK", hooks),
            *_numbered("ALLWHEEL_EXPORT", interface.exports),
            *_numbered("ALLWHEEL_REQUIRE", interface.required),
            *_numbered("ALLWHEEL_OPENS", map(self._mark, interface.opens)),
        ]
        if interface.exports or interface.opens or binary.lowest.has_constructors or not hooks:
            lines.append(f'ALLWHEEL_OPEN_EARLY("{self._mark(binary.path)}")')
        if not hooks:
            lines.append("ALLWHEEL_UNLOADABLE")
        return "\n".join(lines) + "\n"

    def _mark(self, path: str) -> str:
        """A symbol that only this binary's forwarder defines."""
        return f"allwheel_opens_{_digest(self._wheel, path)}"

    def _compile(self, output: str | Path, *arguments: str) -> None:
        command = (*self._command, *arguments, "-o", output)
        must_run(self._step, "compiling a forwarder", command, os.environ, self._folder)


def _numbered(macro: str, symbols: Iterable[str]) -> list[str]:
    """A use of the macro for each symbol that an assembler can name. The others show as lost."""
    names = filter(_ASSEMBLER_NAME.fullmatch, symbols)
    return [f"{macro}({number}, {_c_string(name)})" for number, name in enumerate(names)]


def _digest(*texts: str) -> str:
    return hashlib.sha256(os.fsencode("\0".join(texts))).hexdigest()[:16]


def _c_string(text: str) -> str:
    return '"' + "".join(f"\\{byte:03o}" for byte in os.fsencode(text)) + '"'
