"""Which symbols code outside a binary may expect of it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache

from ..elf import of_the_cxx_runtime
from .inventory import Compiled, Inventory

# A mangled template argument that names a class, which is then the project's.
_WITH_A_PROJECTS_TYPE = re.compile(r"I[KPR]*N?\d+[A-Za-z]")


def is_cxx(symbol: str) -> bool:
    return symbol.startswith("_Z")


class Symbols:
    """What the wheel as a whole says about its binaries' exports."""

    def __init__(self, inventory: Inventory) -> None:
        self._imported = {
            name for each in inventory.binaries for name in each.lowest.unversioned_imports
        }
        self.offered = cache(self._offered)
        self.private_thread_locals = set(_private_thread_locals(inventory))
        """No forwarder can carry a thread's variable, but these are reached only by linking."""

    def _offered(self, binary: Compiled, *, through_module: bool) -> frozenset[str]:
        """Its exports on any level, without those of which each user has a copy."""
        strong = {name for elf in binary.by_level.values() for name in elf.strong_exports}
        # Inlining differs by level, so a weak symbol counts only if every level has it.
        weak = {
            name
            for name in binary.on_every_level(lambda elf: elf.weak_exports)
            if name in self._imported
            or not (of_the_cxx_runtime(name) or (through_module and is_cxx(name)))
        }
        return frozenset(
            name
            for name in strong | weak
            if not of_the_cxx_runtime(name) or _WITH_A_PROJECTS_TYPE.search(name)
        )


def _private_thread_locals(inventory: Inventory) -> Iterator[str]:
    """The thread-local variables that no code outside the wheel would know.

    It would know those that a header declares, and a library's with a plain C name.
    """
    texts = ((inventory.tree / name).read_text(errors="replace") for name in inventory.headers)
    declared = set(re.findall(r"\w+", " ".join(texts)))
    for owner in inventory.binaries:
        for name in owner.lowest.thread_locals:
            users = [each for each in inventory.binaries if name in each.lowest.imports]
            are_linked = all(
                any(name in each.lowest.exports for each in user.closure) for user in users
            )
            is_declared = inventory.headers if is_cxx(name) else name in declared
            if are_linked and not is_declared and (users or is_cxx(name) or owner.is_module):
                yield name
