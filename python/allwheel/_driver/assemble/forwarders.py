"""Compiles the forwarders, in the runner, so that they need no newer glibc than the variants do."""

from __future__ import annotations

import hashlib
import os
import re
import shutil
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from ..commands import must_run
from ..output import StageError, Step
from ..protocol import BuildPlan
from .interfaces import Interface, interfaces
from .inventory import Compiled
from .links import Links
from .symbols import Symbols
from .variants import Variants

# Assemblers take every byte beyond ASCII for a letter.
_ASSEMBLER_NAME = re.compile(r"(?![0-9.$])[\w.$\x80-\U0010ffff]+", re.ASCII)


class ForwarderFactory:
    def __init__(self, step: Step, plan: BuildPlan, links: Links, wheel_name: str) -> None:
        self._step = step
        self._plan = plan
        self._links = links
        self._wheel = _digest(wheel_name, *links.levels)
        self._folder = plan.workspace.work / "forwarders"
        self._folder.mkdir()
        compiler = next(filter(None, map(shutil.which, ("gcc", "cc", "clang"))), None)
        if not compiler:
            raise StageError(step, "there is no C compiler on PATH for the forwarder. Install GCC.")
        sources = plan.workspace.toolbox / "forwarder"
        self._compile = [compiler, *plan.baseline_flags, "-fPIC", "-g0", f"-I{sources}"]
        # No PLT, because a resolver may run before lazy binding is ready.
        options = ["-Os", "-fno-plt", f'-DWHEEL_NAME="allwheel-{self._wheel}"']
        self._run(*options, "-c", str(sources / "forwarder.c"), "-o", "forwarder.o")

    def make_all(self, symbols: Symbols, variants: Variants, tree: Path) -> None:
        for path, interface in interfaces(self._links, symbols, variants).items():
            binary = self._links.binaries[path]
            (self._folder / "exports.c").write_text(self._source(binary, variants[path], interface))
            elf = binary.lowest
            link = [
                "-z",
                "lazy" if interface.required else "now",
                "-z",
                "noexecstack",
                "--build-id=sha1",
            ]
            link += [f"-soname={elf.soname}"] if elf.soname else []
            if elf.search_path and interface.needed:
                tag = (
                    "--disable-new-dtags" if elf.search_path_is_inherited else "--enable-new-dtags"
                )
                link += [tag, f"-rpath={elf.search_path}"]
            link += [
                "--push-state",
                "--no-as-needed",
                *map(self._stub, interface.needed),
                "--pop-state",
            ]
            to_linker = [word for each in link for word in ("-Xlinker", each)]
            self._run(
                "-shared",
                "-s",
                "exports.c",
                "forwarder.o",
                "-ldl",
                *to_linker,
                "-o",
                str(tree / path),
            )

    def _stub(self, soname: str) -> str:
        """An empty library to link against, which makes the forwarder need that name."""
        stub = f"stub-{_digest(soname)}.so"
        if not (self._folder / stub).exists():
            self._run(
                "-shared",
                "-nostdlib",
                "-xc",
                os.devnull,
                "-Xlinker",
                f"-soname={soname}",
                "-o",
                stub,
            )
        return stub

    def _source(self, binary: Compiled, chosen: dict[str, str], interface: Interface) -> str:
        names = {
            each.index: PurePosixPath(chosen[each.name]).name
            for each in self._plan.levels
            if each.name in chosen
        }
        table = ", ".join(
            _c_string(names[index]) if index in names else "0"
            for index in range(self._plan.level_count)
        )
        hooks = sorted(binary.on_every_level(lambda elf: elf.hooks))
        opens_early = (
            interface.exports or interface.opens or binary.lowest.has_constructors or not hooks
        )
        lines = [
            '#include "forwarder.h"',
            f"const char allwheel_name[] = {_c_string(binary.path)};",
            f"const char *const allwheel_variants[] = {{{table}}};",
            *_numbered("ALLWHEEL_HOOK", hooks),
            *_numbered("ALLWHEEL_EXPORT", interface.exports),
            *_numbered("ALLWHEEL_REQUIRE", interface.required),
            *_numbered("ALLWHEEL_OPENS", map(self._mark, interface.opens)),
            *([f'ALLWHEEL_OPEN_EARLY("{self._mark(binary.path)}")'] if opens_early else []),
            *([] if hooks else ["ALLWHEEL_UNLOADABLE"]),
        ]
        return "\n".join(lines) + "\n"

    def _mark(self, path: str) -> str:
        return f"allwheel_opens_{_digest(self._wheel, path)}"

    def _run(self, *arguments: str) -> None:
        must_run(
            self._step,
            "compiling a forwarder",
            [*self._compile, *arguments],
            os.environ,
            self._folder,
        )


def _numbered(macro: str, symbols: Iterable[str]) -> list[str]:
    """A symbol that an assembler cannot name is left out, and the comparison of loading then finds it lost."""
    names = filter(_ASSEMBLER_NAME.fullmatch, symbols)
    return [f"{macro}({number}, {_c_string(name)})" for number, name in enumerate(names)]


def _digest(*texts: str) -> str:
    return hashlib.sha256(os.fsencode("\0".join(texts))).hexdigest()[:16]


def _c_string(text: str) -> str:
    return '"' + "".join(f"\\{byte:03o}" for byte in os.fsencode(text)) + '"'
