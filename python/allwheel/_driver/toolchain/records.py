"""What the shim saw in one build."""

from __future__ import annotations

import marshal
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import filterfalse
from pathlib import Path
from typing import Any

from ..elf import holds_any
from ..protocol import Finding, FlagChange, listed

_DEFINES_A_MODULE = re.compile(rb"PyMODINIT_FUNC|PyInit_\w|\b(PYBIND11|NB|BOOST_PYTHON)_MODULE\b")
_FILES_LISTED = 20


@dataclass(frozen=True)
class Record:
    """One call of a compiler."""

    compiler: str
    ok: bool
    sources: list[str]
    changes: list[tuple[str, str]]
    above: list[str]
    cancelling: list[str]
    """The project's flags that turned off features of the level."""
    asks_for: list[str]
    """The level that the project's flags ask for, then those flags. Empty for the baseline."""
    inputs: list[str] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)
    build_id: str = ""
    profiled: bool = False
    restored: list[str] = field(default_factory=list)
    """Python's own flags, which the compile got because it had no -O."""
    unoptimised: bool = False
    """It had no -O, and got none."""
    at_o2: bool = False
    nvcc: str = ""
    """The one that called the compiler."""

    @property
    def only_assembles(self) -> bool:
        """Whether it had only assembly, for which projects leave machine flags off."""
        return bool(self.sources) and all(
            source.endswith((".s", ".S", ".sx")) for source in self.sources
        )


class Records:
    """All calls of one build, and which of them went into which binary."""

    def __init__(self, file: Path, source: Path) -> None:
        self._source = source
        self._folder = file.parent
        self.all: list[Record] = []
        with file.open("rb") as stream:
            while stream.peek():
                self.all.append(Record(**marshal.load(stream)))
        self._made_by = {
            output: record for record in self.all if record.ok for output in record.outputs
        }
        self._links = {record.build_id: record for record in self.all if record.build_id}
        self._linked = {name for link in self._links.values() for name in link.inputs}
        # Looked up now, since the source tree is removed after its build.
        self._kept = {
            source for record in self.all for source in record.sources if Path(source).is_file()
        }

    def saw(self, build_id: str) -> bool:
        return build_id in self._links

    def parts_of(self, build_id: str) -> list[Record]:
        """The compiles that are known to have made a binary."""
        link = self._links.get(build_id)
        if not link:
            return []
        parts = [self._made_by[name] for name in link.inputs if name in self._made_by]
        compiles = link.sources or link.above or link.asks_for
        return [part for part in parts if not part.build_id] + ([link] if compiles else [])

    def wholly_above(self, build_id: str) -> dict[str, list[str]]:
        """If all parts of a binary were compiled above the level: the flags, with their files."""
        parts = self.parts_of(build_id)
        blamed: dict[str, list[str]] = {}
        for part in parts if all(part.above for part in parts) else []:
            for flag in part.above:
                blamed.setdefault(flag, []).extend(
                    map(self.shortened, part.sources or part.outputs)
                )
        return blamed

    def failed_modules(self) -> list[str]:
        """Sources of modules that never compiled, in a build that went on regardless."""
        sources = {source for record in self.all for source in record.sources}
        compiled = {source for record in self.all if record.ok for source in record.sources}
        return [
            self.shortened(path)
            for path in sorted(sources - compiled)
            if path in self._kept and self._source in Path(path).parents
            if _DEFINES_A_MODULE.search(Path(path).read_bytes())
        ]

    def _linked_into(self, shipped: set[str]) -> list[Record]:
        """The compiles that are known to be in the wheel. `shipped` are its build ids."""
        return [part for build_id in shipped for part in self.parts_of(build_id)]

    def possibly_in(self, shipped: set[str]) -> list[Record]:
        """Those, and the ones that may have come through an archive, which the shim cannot see."""
        unlinked = (each for each in self.all if self._linked.isdisjoint(each.outputs))
        loose = (each for each in unlinked if each.ok and not each.build_id)
        return [*self._linked_into(shipped), *filterfalse(self._is_probe, loose)]

    def _is_probe(self, record: Record) -> bool:
        """A build deletes the source of a probe. CMake leaves some in a folder of its own."""
        return any(each not in self._kept or "/CMakeFiles/" in each for each in record.sources)

    def optimisation_findings(self, shipped: set[str]) -> Iterator[Finding]:
        """What became of the code that the project compiles with no -O."""
        if restored := [record for record in self.possibly_in(shipped) if record.restored]:
            flags = dict.fromkeys(flag for record in restored for flag in record.restored)
            yield Finding(
                "optimisation-restored",
                "",
                f"The project compiles {self._listed(restored)} with no -O, so Python's own flags"
                f" were added: {' '.join(flags)}. To choose otherwise, give an -O flag, such as"
                " -O0, in CFLAGS.",
            )
        if left := [record for record in self._linked_into(shipped) if record.unoptimised]:
            yield Finding(
                "unoptimised",
                "",
                f"The project compiles {self._listed(left)} with no -O, and that code stays"
                " unoptimised. If its speed matters, give an -O flag, such as -O2, in CFLAGS.",
            )

    def _listed(self, records: list[Record]) -> str:
        return listed(
            sorted({self.shortened(source) for record in records for source in record.sources})
        )

    def unseen_cuda_objects(self) -> list[str]:
        """Those that were linked, but whose host code nvcc gave to a compiler with no shim."""
        unseen = sorted(name for name in self._linked - self._made_by.keys() if name.endswith(".o"))
        return [self.shortened(name) for name in unseen if holds_any(Path(name), [b".nv_fatbin\0"])]

    def flag_changes(self) -> list[FlagChange]:
        files: dict[tuple[Any, str], set[str]] = {}
        for record in self.all:
            for action, flag in record.changes if record.ok else []:
                files.setdefault((action, flag), set()).update(
                    map(self.shortened, record.sources or record.outputs)
                )
        return [
            FlagChange(action, flag, sorted(names)[:_FILES_LISTED], len(names))
            for (action, flag), names in sorted(files.items())
        ]

    def shortened(self, path: str) -> str:
        """The path as a message gives it: below the source or the build's folder, if it is."""
        for base in (self._source, self._folder):
            if base in Path(path).parents:
                return os.path.relpath(path, base)
        return path


def cancelled_levels(by_level: dict[str, Records], shipped: set[str]) -> Iterator[Finding]:
    """A finding for each flag of the project that takes away what a level adds."""
    blamed: dict[str, dict[str, set[str]]] = {}
    for level, records in by_level.items():
        for record in records.possibly_in(shipped):
            for flag in record.cancelling:
                files = blamed.setdefault(flag, {}).setdefault(level, set())
                files.update(map(records.shortened, record.sources))
    for flag, levels in sorted(blamed.items()):
        names = listed(sorted(set().union(*levels.values())))
        yield Finding(
            "level-cancelled",
            flag,
            f"The project's {flag} turns off features of {', '.join(levels)} in {names}, so"
            " that code gains less from them, or nothing. If the project does not need the flag,"
            f" pass --drop-flags={flag}.",
        )
