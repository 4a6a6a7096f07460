"""What each forwarder shows the loader, so that it looks like the file that it replaces."""

from __future__ import annotations

import re
from dataclasses import dataclass

from ..elf import of_the_cxx_runtime
from .inventory import Compiled
from .links import Links
from .symbols import Symbols
from .variants import Variants

_ALWAYS_LINKED = re.compile(r"libc\.so\.6|ld-linux.*")


@dataclass(frozen=True)
class Interface:
    needed: list[str]
    """The original's libraries: their symbols stay reachable through it, and a missing one stops it loading."""
    exports: list[str]
    required: list[str]
    """Symbols from outside the wheel, without which a library must not seem to load."""
    opens: list[str]
    """The forwarders below it. Its variant loads their variants, so that they can bind to its symbols."""


def interfaces(links: Links, symbols: Symbols, variants: Variants) -> dict[str, Interface]:
    unlinkable = _unlinkable(links, symbols, variants)
    in_wheel = frozenset().union(*(each.lowest.exports for each in links.binaries.values()))
    return {
        path: _interface(links.binaries[path], links, symbols, variants, unlinkable, in_wheel)
        for path in variants
    }


def _unlinkable(links: Links, symbols: Symbols, variants: Variants) -> set[str]:
    """The ordinary libraries that only a variant may load. A forwarder exports their symbols instead.

    One that some level lacks must not be loaded on that level. One that has a symbol in common with a forwarded binary
    would, if loaded first, ask a resolver that cannot run yet, or bind to a copy of its own.
    """
    ordinary = {
        each.path: each
        for path in variants
        for each in links.closure(path)
        if each.path not in variants
    }
    shared: set[str] = set()
    for binary in (links.binaries[path] for path in variants):
        shared |= symbols.offered(binary, through_module=binary.kind == "module")
        # Such as a static variable of an inline function. Type information and virtual tables hold no state.
        shared |= {
            name
            for name in binary.lowest.variables
            if not name.startswith("_ZT") and not of_the_cxx_runtime(name)
        }
    unlinkable: set[str] = set()
    while found := {
        path
        for path, library in ordinary.items()
        if path not in unlinkable
        and (
            len(library.by_level) < len(links.levels)
            or shared & (library.lowest.imports | library.lowest.exports)
        )
    }:
        above = [
            path
            for path in ordinary
            if found.intersection(each.path for each in links.closure(path))
        ]
        for each in (
            each for path in above for each in links.closure(path) if each.path in ordinary
        ):
            unlinkable.add(each.path)
            shared |= symbols.offered(each, through_module=False)
    return unlinkable


def _interface(
    binary: Compiled,
    links: Links,
    symbols: Symbols,
    variants: Variants,
    unlinkable: set[str],
    in_wheel: frozenset[str],
) -> Interface:
    needed: list[str] = []
    linked: list[Compiled] = []
    hidden: list[Compiled] = []
    for name in binary.lowest.needed:
        path = links.needs[binary.path].get(name)
        below = links.closure(path) if path else []
        if path not in unlinkable:
            needed += [] if _ALWAYS_LINKED.fullmatch(name) else [name]
            linked += below
        else:
            hidden += below

    is_module = binary.kind == "module"
    exports: set[str] = set()
    for each in (binary, *hidden):
        exports |= symbols.offered(each, through_module=is_module) - each.lowest.thread_locals
    required = (
        set()
        if is_module
        else binary.on_every_level(lambda elf: elf.unversioned_imports) - in_wheel
    )
    opens = {each.path for each in linked if each.path in variants} - {binary.path}
    return Interface(needed, sorted(exports), sorted(required), sorted(opens))
