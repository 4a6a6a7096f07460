"""Which binaries stay ordinary files of the lowest level, and why."""

from __future__ import annotations

import ctypes
import itertools
from collections.abc import Collection, Mapping, Sequence
from fnmatch import fnmatchcase

from ..output import listed
from .inventory import Compiled
from .links import Links
from .symbols import Symbols

OPENING_CAPSULES = ("PyCapsule_Import", "PyCapsule_GetPointer")
_OPERATOR_NEW = "_Znwm"


def stated_reasons(links: Links, symbols: Symbols, patterns: Sequence[str]) -> dict[str, str]:
    """By path: what the user asked for, and what a forwarder is known not to carry."""
    reasons = {}
    for binary in links.own:
        if any(fnmatchcase(binary.path, pattern) for pattern in patterns):
            reasons[binary.path] = "keep-baseline names it"
        elif obstacle := _obstacle(binary, symbols) or _program_that_may_load(binary, links):
            reasons[binary.path] = obstacle
    return reasons


def _obstacle(binary: Compiled, symbols: Symbols) -> str:
    elf, is_module = binary.lowest, binary.kind == "module"
    if elf.has_interpreter:
        return "it is a program too"
    if _OPERATOR_NEW in elf.strong_exports and any(
        name.startswith("libstdc++") for name in elf.needed
    ):
        return "it replaces the C++ runtime's operator new"
    thread_locals = elf.thread_locals - symbols.private_thread_locals
    if names := sorted(symbols.offered(binary, through_module=is_module) & thread_locals):
        return f"it exports thread-local variables ({listed(names, 3)})"
    if is_module:
        return ""
    if elf.defines_versions:
        return "it has symbol versions"
    # Preloaded, such a library is called while the loader itself is at work. libm's handle reaches libc too.
    c_library = ctypes.CDLL("libm.so.6")
    if names := [name for name in sorted(elf.strong_exports) if _defines(c_library, name)]:
        return f"it stands in for functions of the C library ({listed(names, 3)})"
    return ""


def _program_that_may_load(plugin: Compiled, links: Links) -> str:
    """A program is of the lowest level and links to that level's libraries, so its plugins must be too."""
    for program in (each for each in links.binaries.values() if each.kind == "executable"):
        loaded = links.closure(program.path)
        if (
            plugin.kind == "library"
            and plugin not in loaded
            and any("dlopen" in each.lowest.imports for each in loaded)
        ):
            hosts = [program, *(each for each in loaded if each.is_own and links.varies(each.path))]
            if any(_reaches(plugin, host, links) for host in hosts):
                return f"the program {program.path} may load it"
    return ""


def _defines(library: ctypes.CDLL, symbol: str) -> bool:
    try:
        library[symbol]
    except (AttributeError, UnicodeError):
        return False
    return True


def with_companions(
    reasons: Mapping[str, str], links: Links, publishers: Collection[str]
) -> dict[str, str]:
    """A struct's layout can follow the level, so binaries that exchange data must all be of one level.

    `publishers` are the binaries that stay the publisher's, and so are unlike any that we compiled.
    """
    kept = dict(reasons)
    pending = [path for path in kept if links.varies(path) or path in publishers]
    for path, binary in ((path, binary) for path in pending for binary in links.own):
        if (
            binary.path not in kept
            and links.varies(binary.path)
            and _share_data(links.binaries[path], binary, links)
        ):
            kept[binary.path] = f"it may share data layouts with {path}"
            pending.append(binary.path)
    # An ordinary file is left as it is, so it links to ordinary files.
    return {
        each.path: f"{path} links to it" for path in kept for each in links.closure(path)
    } | kept


def _share_data(first: Compiled, second: Compiled, links: Links) -> bool:
    return links.identity(first) == links.identity(second) or any(
        _reaches(user, used, links) or _takes_capsules_of(user, used)
        for user, used in itertools.permutations((first, second))
    )


def _takes_capsules_of(user: Compiled, used: Compiled) -> bool:
    """Capsules are how modules hand each other C pointers, in Cython and pybind11 too."""
    return (
        not user.lowest.imports.isdisjoint(OPENING_CAPSULES)
        and "PyCapsule_New" in used.lowest.imports
    )


def _reaches(user: Compiled, used: Compiled, links: Links) -> bool:
    # Without a link, it can still find symbols that the other has made global.
    wanted = user.lowest.unversioned_imports & used.lowest.strong_exports
    unlinked = (
        wanted.difference(*(each.lowest.exports for each in links.closure(user.path)))
        if wanted
        else ()
    )
    if unlinked or used.path in links.needs[user.path].values():
        return True
    return "dlopen" in user.lowest.imports and used.name.encode() in user.lowest.path.read_bytes()
