"""What each forwarder shows the loader, so that it looks like the file that it replaces."""

from __future__ import annotations

import re
from dataclasses import dataclass

from .inventory import Compiled
from .links import Links
from .symbols import offered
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


def interfaces(links: Links, variants: Variants) -> dict[str, Interface]:
    forwarded = [links.binaries[path] for path in variants]
    carried = frozenset().union(*(offered(each, through_module=True) for each in forwarded))
    # These are left to the variant to load. A library that calls back into a forwarder would ask its resolvers before
    # they can run, and one that some level lacks must not be loaded on that level.
    unlinkable = {
        path
        for path, binary in links.binaries.items()
        if path not in variants
        and (
            len(binary.by_level) < len(links.levels) or carried & (binary.lowest.imports | binary.lowest.strong_exports)
        )
    }
    in_wheel = frozenset().union(*(each.lowest.exports for each in links.binaries.values()))
    return {each.path: _interface(each, links, variants, unlinkable, in_wheel) for each in forwarded}


def _interface(
    binary: Compiled, links: Links, variants: Variants, unlinkable: set[str], in_wheel: frozenset[str]
) -> Interface:
    needed: list[str] = []
    linked: list[Compiled] = []
    hidden: list[Compiled] = []
    for name in binary.lowest.needed:
        path = links.needs[binary.path].get(name)
        below = links.closure(path) if path else []
        if path in variants or not unlinkable.intersection(each.path for each in below):
            needed += [] if _ALWAYS_LINKED.fullmatch(name) else [name]
            linked += below
        else:
            hidden += below

    is_module = binary.kind == "module"
    exports: set[str] = set()
    for each in (binary, *hidden):
        exports |= offered(each, through_module=is_module) - each.lowest.thread_locals
    # An ordinary library's own copy of a template must not be sent to a resolver that cannot run yet.
    for each in linked:
        exports -= set() if each.path in variants else each.lowest.weak_exports - binary.lowest.strong_exports
    required = set() if is_module else binary.on_every_level(lambda elf: elf.unversioned_imports) - in_wheel
    opens = {each.path for each in linked if each.path in variants} - {binary.path}
    return Interface(needed, sorted(exports), sorted(required), sorted(opens))
