"""Which symbols code outside a binary may expect of it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

from ..elf import of_the_cxx_runtime
from .inventory import Compiled
from .links import Links

_WITH_A_PROJECTS_TYPE = re.compile(r"I[KPR]*N?\d+[A-Za-z]")


def is_cxx(symbol: str) -> bool:
    return symbol.startswith("_Z")


class Symbols:
    def __init__(self, links: Links, headers: list[Path]) -> None:
        self._imported = frozenset().union(
            *(each.lowest.unversioned_imports for each in links.binaries.values())
        )
        self._offered: dict[tuple[str, bool], frozenset[str]] = {}
        self.private_thread_locals = frozenset(_private_thread_locals(links, headers))
        """No forwarder can carry a thread's variable, but these are reached only by linking past it."""

    def offered(self, binary: Compiled, *, through_module: bool) -> frozenset[str]:
        """Its exports on any level, without those of which each user has a copy."""
        key = binary.path, through_module
        if key not in self._offered:
            # Inlining differs by level, so a weak symbol counts only if every level has it.
            weak = binary.on_every_level(lambda elf: elf.weak_exports)
            strong = frozenset().union(*(elf.strong_exports for elf in binary.by_level.values()))
            self._offered[key] = frozenset(
                (
                    *(
                        name
                        for name in strong
                        if not of_the_cxx_runtime(name) or _WITH_A_PROJECTS_TYPE.search(name)
                    ),
                    *(name for name in weak if self._is_wanted(name, through_module)),
                )
            )
        return self._offered[key]

    def _is_wanted(self, weak: str, through_module: bool) -> bool:
        if of_the_cxx_runtime(weak):
            return weak in self._imported and bool(_WITH_A_PROJECTS_TYPE.search(weak))
        return weak in self._imported or not (through_module and is_cxx(weak))


def _private_thread_locals(links: Links, headers: list[Path]) -> Iterator[str]:
    """Unless a header declares it, outside code would know only a library's variable, and only by a plain name."""
    declared = {
        word
        for header in headers
        for word in re.findall(r"\w+", header.read_text(errors="replace"))
    }
    for owner in links.binaries.values():
        for name in owner.lowest.thread_locals:
            users = [each for each in links.binaries.values() if name in each.lowest.imports]
            are_linked = all(
                any(name in each.lowest.exports for each in links.closure(user.path))
                for user in users
            )
            is_declared = bool(headers) if is_cxx(name) else name in declared
            if are_linked and not is_declared and (users or is_cxx(name) or owner.kind == "module"):
                yield name
