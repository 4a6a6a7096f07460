"""Which symbols code outside a binary may expect of it."""

from __future__ import annotations

import re

from .inventory import Compiled, Inventory

# What the C++ runtime defines, or every user of its templates. manylinux's compilers link a part of it into each
# binary. As an IFUNC, such a symbol would be asked for by libstdc++ itself, before the forwarder can run.
_OF_THE_CXX_RUNTIME = re.compile(
    r"_Z(T[A-Z]|G[VR]|GTt|Thn\d+_|Tv\d+_n\d+_|Z|P|K)*(N[KVRO]*)?(S[tabsiod]|\d+__gnu_|10__cxxabiv1)"
    r"|_ZT[IS][PK]*([a-z]|D[a-z])$|_Z(nw|na|dl|da)|__cxa_|__gxx_|_Unwind_|__dynamic_cast$|__once_proxy$"
)


def is_cxx(symbol: str) -> bool:
    return symbol.startswith("_Z")


def offered(binary: Compiled, *, through_module: bool) -> frozenset[str]:
    """Its exports on any level, without those of which each user has a copy."""
    # Inlining differs by level, so a weak symbol counts only if every level has it.
    weak = binary.on_every_level(lambda elf: elf.weak_exports)
    if through_module:
        weak = frozenset(name for name in weak if not is_cxx(name))
    names = weak.union(*(elf.strong_exports for elf in binary.by_level.values()))
    return frozenset(name for name in names if not _OF_THE_CXX_RUNTIME.match(name))


def private_thread_locals(inventory: Inventory) -> frozenset[str]:
    """No forwarder can carry a thread's variable, but the wheel's own binaries link past it.

    With no header to compile against, nothing else reaches one that has a C++ name or that the wheel shares itself.
    """
    shared = frozenset().union(*(each.lowest.imports for each in inventory.binaries))
    names = (name for each in inventory.binaries for name in each.lowest.thread_locals)
    return frozenset(name for name in names if not inventory.headers and (is_cxx(name) or name in shared))
