"""What each forwarder shows the loader, so that it looks like the file that it replaces."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from ..elf import of_the_cxx_runtime
from .inventory import Compiled, Inventory
from .symbols import Symbols
from .variants import Variants

_ALWAYS_LINKED = re.compile(r"libc\.so\.6|ld-linux.*")


@dataclass(frozen=True)
class Interface:
    """The libraries and symbols of one forwarder."""

    binary: Compiled
    needed: list[str]
    """The original's libraries. Their symbols stay reachable, and a missing one stops the load."""
    exports: list[str]
    required: list[str]
    """Symbols from outside the wheel, without which a library must not seem to load."""
    opens: list[str]
    """The forwarders below it. Its variant loads theirs, so that they can bind to its symbols."""


def interfaces(inventory: Inventory, symbols: Symbols, variants: Variants) -> Iterator[Interface]:
    unlinkable = _unlinkable(symbols, variants)
    in_wheel = {name for each in inventory.binaries for name in each.lowest.exports}
    for binary in variants:
        needed, opens, stands_for = [], set[str](), [binary]
        for name in binary.lowest.needed:
            library = binary.needs.get(name)
            below = library.closure if library else []
            if library in unlinkable:
                stands_for += below
            elif not _ALWAYS_LINKED.fullmatch(name):
                needed.append(name)
                opens |= {each.path for each in below if each in variants and each is not binary}
        exports: set[str] = set()
        for each in stands_for:
            offered = symbols.offered(each, through_module=binary.is_module)
            exports |= offered - each.lowest.thread_locals
        from_outside = binary.on_every_level(lambda elf: elf.unversioned_imports) - in_wheel
        required = [] if binary.is_module else sorted(from_outside)
        yield Interface(binary, needed, sorted(exports), required, sorted(opens))


def _unlinkable(symbols: Symbols, variants: Variants) -> set[Compiled]:
    """The ordinary libraries that only a variant may load. A forwarder exports their symbols.

    One that some level lacks must not be loaded on that level. One that has a symbol in common with
    a forwarded binary would, if loaded first, ask a resolver that cannot run yet, or bind to a copy
    of its own. The ordinary libraries above and below such a one go with it.
    """
    ordinary = {each for binary in variants for each in binary.closure if each not in variants}
    shared: set[str] = set()
    for binary in variants:
        shared |= symbols.offered(binary, through_module=binary.is_module)
        # Such as an inline function's static variable. Type information and vtables hold no state.
        shared |= {
            name
            for name in binary.lowest.variables
            if not name.startswith("_ZT") and not of_the_cxx_runtime(name)
        }
    unlinkable: set[Compiled] = set()
    while found := {
        each
        for each in ordinary - unlinkable
        if each.missing_levels or shared & (each.lowest.imports | each.lowest.exports)
    }:
        for above in (each for each in ordinary if found.intersection(each.closure)):
            for library in ordinary.intersection(above.closure):
                unlinkable.add(library)
                shared |= symbols.offered(library, through_module=False)
    return unlinkable
