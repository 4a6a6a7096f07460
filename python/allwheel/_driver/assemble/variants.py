"""Chooses the variants' files, and lays the final wheel's tree out with them side by side."""

from __future__ import annotations

import os
import posixpath
import re
import shutil
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from ..commands import must_run
from ..environments import find_tool
from ..output import Step
from ..protocol import Workspace
from .inventory import Compiled, Inventory

Variants = dict[Compiled, dict[str, str]]
"""For each binary that gets a forwarder, the path of each level's file."""


def dispatchable(inventory: Inventory, *, must_check_cpu: bool) -> list[Compiled]:
    """The binaries that want a forwarder: the modules, and the libraries that vary.

    All do where the wheel has no module, or does not run on every CPU.
    """
    every = must_check_cpu or not any(each.is_module for each in inventory.own)
    return [each for each in inventory.own if every or each.is_module or each.varies]


def choose_variants(forwarded: list[Compiled]) -> Variants:
    """Levels with the same code share a file, and so do copies of a library."""
    variants: Variants = {binary: {} for binary in forwarded}
    stored: dict[object, str] = {}
    # Of a library's copies, the longest name starts with the others.
    for binary in sorted(forwarded, key=lambda each: -len(each.path)):
        for level in binary.by_level:
            key = binary.identity, binary.content(level)
            # The name starts as it did, for whoever looks among the loaded files, and it escapes a
            # search for *.so.
            variants[binary][level] = stored.setdefault(key, f"{binary.path}.{level}")
    return variants


def lay_out(
    step: Step, workspace: Workspace, inventory: Inventory, variants: Variants, tree: Path
) -> None:
    """Writes all files of the final wheel into `tree`, but for the forwarders."""
    patchelf = find_tool(workspace, "patchelf") or "patchelf"
    shutil.rmtree(tree, ignore_errors=True)
    shutil.copytree(inventory.tree, tree, copy_function=os.link)
    for binary in inventory.binaries:
        (tree / binary.path).unlink(missing_ok=True)
        first, is_grafted = next(iter(binary.by_level)), binary.kind == "grafted"
        # Of what the lowest level lacks, only the libraries that variants link to are shipped.
        if first != inventory.levels[0] and not (is_grafted and variants):
            continue
        for level, name in variants.get(binary, {first: binary.path}).items():
            file = tree / name
            if file.exists():
                continue
            file.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(binary.by_level[level].path, file)
            for arguments in () if is_grafted else _relinking(binary, level, variants):
                must_run(step, "patchelf", [patchelf, *arguments, file], os.environ, tree)


def _relinking(binary: Compiled, level: str, variants: Variants) -> Iterator[list[str]]:
    """The calls of patchelf that link a level's file straight to that level's variants.

    Linking past a forwarder keeps what it cannot carry: thread-local data and copy relocations.
    """
    elf = binary.by_level[level]
    search_path = stated = list(filter(None, elf.search_path.split(":")))
    for needed, library in binary.needs.items():
        if library not in variants:
            continue
        # A variant keeps its soname, so even when it is loaded, its file's name must be found.
        if _scheme(library.path) == _scheme(binary.path):
            folders = (posixpath.dirname(f"/{each.path}") for each in (library, binary))
            entry = f"$ORIGIN/{posixpath.relpath(*folders)}".removesuffix("/.")
            searched = (each.rstrip("/").removesuffix("/.") for each in search_path)
            if "/" not in needed and entry not in searched:
                search_path = [*search_path, entry]
        elif "ORIGIN" not in elf.search_path:
            continue
        variant = posixpath.basename(variants[library][level])
        yield ["--replace-needed", needed, str(PurePosixPath(needed).with_name(variant))]
    if search_path != stated:
        inherited = ["--force-rpath"] if elf.search_path_is_inherited else []
        yield [*inherited, "--set-rpath", ":".join(search_path)]


def _scheme(path: str) -> list[str]:
    """Which of the installer's folders a file goes to. Only within one are relative paths known."""
    return re.findall(r"^[^/]+\.data/[^/]+/", path)
