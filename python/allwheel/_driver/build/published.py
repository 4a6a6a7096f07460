"""The published wheel: how our binaries differ from its, and ours in place of those that match."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator
from dataclasses import replace
from itertools import filterfalse
from pathlib import Path, PurePosixPath

from ..commands import must_run
from ..elf import Elf, holds_any, of_the_cxx_runtime, read_elf
from ..environments import find_tool
from ..output import Step
from ..protocol import BuildPlan, Finding, installed_path, is_grafted, part_of, without_graft_hash
from ..toolchain.records import Records
from .unpacking import Files, binaries_tied_to, unpack

Differences = dict[str, list[Finding]]
"""By the path of a published binary."""

_RUNTIME = re.compile(
    r"(lib(c|m|mvec|dl|rt|util|pthread|gcc_s|atomic|stdc\+\+|python[\d.t]*)\.so|ld-linux).*"
)
_OF_PYTHON = ("Py", "_Py")
# Paths, a compiler's dated version, and Python's.
_OF_THE_BUILDER = re.compile(rf"/.*/|\d{{8}}|GCC|[Cc]lang|\b3\.{sys.version_info[1]}\.\d")
# Every caller of the machine's zlib passes it the header's version.
_OF_ZLIB = re.compile(r"1\.[23](\.\d+)*")


def stays_publishers(findings: list[Finding]) -> bool:
    """Whether a binary with these differences keeps the published file on every level."""
    return any(each.is_mended for each in findings)


def publishers_among(differences: Differences) -> frozenset[str]:
    return frozenset(path for path, findings in differences.items() if stays_publishers(findings))


class Published:
    """The published wheel, unpacked."""

    def __init__(self, plan: BuildPlan) -> None:
        self._plan = plan
        self.path = plan.workspace.toolbox / plan.published
        self.tree = plan.workspace.work / "published"
        self._files = unpack(self.path, self.tree)
        self.own_files = frozenset(name for name in self._files if not is_grafted(name))
        arch = plan.workspace.arch
        every = {name: elf for name, path in self._files.items() if (elf := read_elf(path, arch))}
        self.binaries = {
            name: elf
            for name, elf in every.items()
            if name in self.own_files and not elf.is_executable
        }
        """Its modules and its own libraries."""
        needed = {
            name for elf in every.values() for name in elf.needed if not _RUNTIME.fullmatch(name)
        }
        self.outside_libraries = sorted(needed - {PurePosixPath(name).name for name in every})
        """Those that it leaves to the machine or to another package."""

    def with_our_binaries(
        self, step: Step, built: Files, records: Records
    ) -> tuple[Files, Differences]:
        """Its files, with each built binary that matches, linked to the publisher's libraries."""
        files, differences = dict(self._files), self._generated_differently(built)
        for name, theirs in self.binaries.items():
            file, part = built.get(installed_path(name)), part_of(name)
            ours = read_elf(file, self._plan.workspace.arch) if file else None
            if not ours:
                message = f"The build did not make {part}."
                differences[name] = [Finding("missing-file", part, message, is_mended=True)]
            elif not records.saw(ours.build_id):
                message = f"The compiler shim never saw {part} being built, so it has no levels."
                differences[name] = [Finding("unseen-binary", part, message, is_mended=True)]
            else:
                found = [*differences[name], *self.differences(name, ours)]
                differences[name] = list(map(self.weighed, found))
                if not stays_publishers(differences[name]):
                    files[name] = self._link(step, ours, theirs)
        return files, differences

    def weighed(self, finding: Finding) -> Finding:
        """Unless a difference is accepted, the publisher's binary is shipped, which mends it."""
        if not self._plan.builds_on_published or self._plan.verify.accepts(finding):
            return finding
        message = f"{finding.message} To use ours anyway: {finding.accept_flag}"
        return replace(finding, message=message, is_mended=True)

    def differences(self, name: str, ours: Elf) -> Iterator[Finding]:
        """How our build of a binary differs in its libraries and symbols."""
        theirs, part = self.binaries[name], part_of(name)
        # The host compares the libraries that auditwheel has copied in.
        for needed in (each for each in ours.needed if each == without_graft_hash(each)):
            if _RUNTIME.fullmatch(needed) or _counterpart(needed, theirs):
                continue
            library = part_of(needed)
            if other := next((each for each in theirs.needed if part_of(each) == library), None):
                message = (
                    f"Our {part} needs {needed}, and the published one {without_graft_hash(other)}."
                )
                yield Finding("library-version", library, message)
            else:
                message = (
                    f"Our {part} needs {needed}. The published one does without it, or has its own"
                    " copy inside."
                )
                yield Finding("library-differs", library, message)
        yield from _other_symbols(part, ours, theirs)
        yield from _other_versions(part, ours, theirs)
        if self._plan.stable_abi and self._plan.builds_on_published:
            gained = ours.imports - theirs.imports - set(self._plan.stable_abi)
            for symbol in sorted(each for each in gained if each.startswith(_OF_PYTHON)):
                message = (
                    f"Our {part} uses {symbol}, which the published wheel's abi3 tag does not"
                    " allow."
                )
                yield Finding("tag-differs", f"{part}:{symbol}", message)

    def _generated_differently(self, built: Files) -> Differences:
        """The binaries whose generated Python, as of cffi or SWIG, is not the published one."""
        differences: Differences = {name: [] for name in self.binaries}
        for name, theirs in self._files.items():
            copies = [theirs, built.get(installed_path(name), theirs)]
            for binary in binaries_tied_to(copies, list(self.binaries)):
                message = f"Our {part_of(binary)} goes with another {name} than the published one."
                differences[binary].append(Finding("file-differs", name, message))
        return differences

    def _link(self, step: Step, ours: Elf, theirs: Elf) -> Path:
        """Gives our binary the names and the search path of the publisher's libraries."""
        patchelf = find_tool(self._plan.workspace, "patchelf") or "patchelf"
        renamed = {needed: _counterpart(needed, theirs) or needed for needed in ours.needed}
        # One change at a time, since patchelf can damage a file that it moves twice in a run.
        changes = [["--replace-needed", old, new] for old, new in renamed.items() if old != new]
        changes += [["--remove-rpath"]] if ours.search_path else []
        if theirs.search_path:
            inherited = ["--force-rpath"] if theirs.search_path_is_inherited else []
            changes.append([*inherited, "--set-rpath", theirs.search_path])
        for change in changes:
            must_run(step, "patchelf", [patchelf, *change, str(ours.path)], os.environ, self.tree)
        return ours.path


def _other_symbols(part: str, ours: Elf, theirs: Elf) -> Iterator[Finding]:
    """Symbols that only one side exports or takes from a library, the runtimes' aside."""
    exported = (theirs.strong_exports | theirs.hooks) - ours.exports - ours.hooks
    taken = (
        each for each in theirs.library_imports - ours.imports if not each.startswith(_OF_PYTHON)
    )
    for verb, symbols in (("exports", exported), ("takes", taken)):
        for symbol in sorted(filterfalse(of_the_cxx_runtime, symbols)):
            message = f"The published {part} {verb} the symbol {symbol}, and ours does not."
            yield Finding("symbol-lost", f"{part}:{symbol}", message)
    for symbol in sorted(filterfalse(of_the_cxx_runtime, ours.library_imports - theirs.imports)):
        # A C++ function is called or inlined as the compiler likes.
        if not symbol.startswith((*_OF_PYTHON, "_Z")):
            message = (
                f"Our {part} takes the symbol {symbol} from a library, "
                "and the published one does not."
            )
            yield Finding("symbol-gained", f"{part}:{symbol}", message)


def _other_versions(part: str, ours: Elf, theirs: Elf) -> Iterator[Finding]:
    """Texts that differ in their numbers alone: the only trace of a library that is compiled in."""
    new, old = ours.version_texts(), theirs.version_texts()
    by_pattern = {re.sub(r"\d+", "0", text): text for text in sorted(old - new)}
    for text in sorted(new - old):
        is_harmless = _OF_THE_BUILDER.search(text) or (
            "libz.so.1" in ours.needed and _OF_ZLIB.fullmatch(text)
        )
        if not is_harmless and (published := by_pattern.get(re.sub(r"\d+", "0", text))):
            message = (
                f"Our {part} holds the text {text!r}, where the published one holds {published!r}."
            )
            yield Finding("library-version", part, message)


def _counterpart(soname: str, theirs: Elf) -> str | None:
    """The published binary's name for a library, which auditwheel has renamed after its file."""
    # A file's version need not start with its soname's, but the old name stays among the strings.
    was_needed = holds_any(theirs.path, [b"\0" + os.fsencode(soname) + b"\0"])
    for needed in (each for each in theirs.needed if part_of(each) == part_of(soname)):
        if was_needed or f"{without_graft_hash(needed)}.".startswith(f"{soname}."):
            return needed
    return None
