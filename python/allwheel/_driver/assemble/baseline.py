"""Which binaries stay ordinary files of the lowest level, and why."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from ..elf import holds_any, of_the_c_library
from ..output import report
from ..protocol import BuildPlan, Finding, listed
from .inventory import Compiled, Inventory
from .symbols import Symbols

Reasons = dict[Compiled, str]
"""Why each of these binaries stays at the baseline. A reason completes "because ..."."""

OPENING_CAPSULES = ("PyCapsule_Import", "PyCapsule_GetPointer")
_OPERATOR_NEW = "_Znwm"
# The header of another library: one in a folder that is neither the system's nor Python's.
_FOREIGN_INCLUDE = re.compile(
    r"#\s*include\s*[<\"]"
    r"(?!(?:sys|linux|asm|bits|arpa|net|netinet|cpython|internal|\.\.?)/)([\w.+-]+/[^>\"]+)"
)


def tied_to_other_files(plan: BuildPlan, inventory: Inventory) -> Reasons:
    """The binaries that must be those that the wheel's headers and generated code were made with.

    No comparison can show these faults. Each is reported, and `accept` can let it pass.
    """
    reasons: Reasons = {}
    for finding, binaries in _ties(plan, inventory):
        if not binaries:
            continue
        is_accepted = plan.verify.accepts(finding)
        report(replace(finding, is_mended=not is_accepted))
        if not is_accepted:
            reason = (
                f"it goes with {finding.subject}, which can follow the level "
                f"({finding.accept_flag} overrides this)"
            )
            reasons.update(dict.fromkeys(binaries, reason))
    return reasons


def _ties(plan: BuildPlan, inventory: Inventory) -> Iterator[tuple[Finding, list[Compiled]]]:
    macros = {"__BIGGEST_ALIGNMENT__", *(macro for level in plan.levels for macro in level.macros)}
    shipped = {PurePosixPath(name).name for name in inventory.headers}
    # Code that is compiled elsewhere against a header may disagree with the level that loads, if
    # the header asks for a CPU feature, or includes another library's header, which may.
    for header in inventory.headers:
        text = (inventory.tree / header).read_text(errors="replace")
        included = {PurePosixPath(name).name for name in _FOREIGN_INCLUDE.findall(text)}
        if included - shipped or macros.intersection(re.findall(r"\w+", text)):
            message = f"The data layouts of the header {header} can follow the CPU level."
            varying = [each for each in inventory.own if each.varies]
            yield Finding("public-layout", header, message), varying
    for name, paths in inventory.differing.items():
        message = f"{name} is generated differently on each level."
        tied = [each for each in inventory.own if each.path in paths]
        yield Finding("file-differs", name, message), tied


def stated_reasons(inventory: Inventory, symbols: Symbols, patterns: list[str]) -> Reasons:
    """What the patterns of keep-baseline ask for, and what a forwarder is known not to carry."""
    reasons = {}
    for binary in inventory.own:
        if any(fnmatchcase(binary.path, pattern) for pattern in patterns):
            reasons[binary] = "keep-baseline names it"
        elif reason := _beyond_a_forwarder(binary, symbols) or _as_a_plugin(binary, inventory):
            reasons[binary] = reason
    return reasons


def _beyond_a_forwarder(binary: Compiled, symbols: Symbols) -> str:
    elf = binary.lowest
    if elf.has_interpreter:
        return "it is a program too"
    uses_cxx = any(name.startswith("libstdc++") for name in elf.needed)
    if uses_cxx and _OPERATOR_NEW in elf.strong_exports:
        return "it replaces the C++ runtime's operator new"
    thread_locals = elf.thread_locals - symbols.private_thread_locals
    if names := sorted(symbols.offered(binary, through_module=binary.is_module) & thread_locals):
        return f"it exports thread-local variables ({listed(names, 3)})"
    if binary.is_module:
        return ""
    if elf.defines_versions:
        return "it has symbol versions"
    # Preloaded, such a library is called while the loader is at work.
    if names := sorted(filter(of_the_c_library, elf.strong_exports)):
        return f"it stands in for functions of the C library ({listed(names, 3)})"
    return ""


def _as_a_plugin(library: Compiled, inventory: Inventory) -> str:
    """A program links to the lowest level's libraries, so its plugins must be of that level too."""
    if library.is_module:
        return ""
    for program in (each for each in inventory.binaries if each.kind == "executable"):
        loaded = program.closure
        if library not in loaded and any("dlopen" in each.lowest.imports for each in loaded):
            hosts = [program, *(each for each in loaded if each.is_own and each.varies)]
            if any(_reaches(library, host) for host in hosts):
                return f"the program {program.path} may load it"
    return ""


def with_companions(
    reasons: Reasons, inventory: Inventory, publishers: Collection[Compiled]
) -> Reasons:
    """Adds the binaries that exchange data with a kept one, and those that a kept one links to.

    A struct's layout can follow the level, so all who use it must be of one level. `publishers`
    are the binaries that stay the publisher's, and so are unlike any that we compiled.
    """
    kept = dict(reasons)
    pending = [each for each in kept if each.varies or each in publishers]
    for first in pending:
        for other in inventory.own:
            if other not in kept and other.varies and _share_data(first, other):
                kept[other] = f"it may share data layouts with {first.path}"
                pending.append(other)
    # An ordinary file is left as it is, so it links to ordinary files.
    return {each: f"{user.path} links to it" for user in kept for each in user.closure} | kept


def _share_data(first: Compiled, second: Compiled) -> bool:
    return first.identity == second.identity or any(
        _reaches(user, used) or _takes_capsules_of(user, used)
        for user, used in ((first, second), (second, first))
    )


def _takes_capsules_of(user: Compiled, used: Compiled) -> bool:
    """Capsules are how modules hand each other C pointers, in Cython and pybind11 too."""
    return (
        not user.lowest.imports.isdisjoint(OPENING_CAPSULES)
        and "PyCapsule_New" in used.lowest.imports
    )


def _reaches(user: Compiled, used: Compiled) -> bool:
    """Whether one binary calls the other: by a link, by global symbols, or by dlopen."""
    wanted = user.lowest.unversioned_imports & used.lowest.strong_exports
    if wanted and wanted.difference(*(each.lowest.exports for each in user.closure)):
        return True
    return used in user.needs.values() or (
        "dlopen" in user.lowest.imports and holds_any(user.lowest.path, [used.name.encode()])
    )
