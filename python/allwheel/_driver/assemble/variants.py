"""Lays out the final wheel's files: variants side by side, and forwarders in front."""

from __future__ import annotations

import os
import posixpath
import re
import shutil
from collections.abc import Collection
from pathlib import Path, PurePosixPath

from ..commands import must_run
from ..environments import find_tool
from ..output import Step
from ..protocol import Workspace
from .inventory import Compiled
from .links import Links

# For each binary that gets a forwarder, each level's file.
Variants = dict[str, dict[str, str]]


def dispatchable(links: Links, *, must_check_cpu: bool) -> set[str]:
    """The binaries that want a forwarder. Where the wheel does not run on every CPU, even the same code does."""
    every = must_check_cpu or not any(each.kind == "module" for each in links.own)
    return {
        each.path for each in links.own if every or each.kind == "module" or links.varies(each.path)
    }


def choose_variants(links: Links, forwarded: Collection[str]) -> Variants:
    variants: Variants = {path: {} for path in sorted(forwarded)}
    stored: dict[tuple[str, ...], str] = {}
    # Of a library's copies, the longest name starts with the others.
    for path in sorted(variants, key=len, reverse=True):
        for level in links.levels:
            key = (*links.identity(links.binaries[path]), *links.content(path, level))
            # The name starts as it did, for whoever looks among the loaded files, and escapes a search for *.so.
            variants[path][level] = stored.setdefault(key, f"{path}.{level}")
    return variants


class Layout:
    def __init__(
        self, step: Step, workspace: Workspace, links: Links, variants: Variants, tree: Path
    ) -> None:
        self._step = step
        self._patchelf = find_tool(workspace, "patchelf") or "patchelf"
        self._links = links
        self._variants = variants
        self._tree = tree

    def fill(self, ordinary: Path) -> None:
        """Writes all but the forwarders. `ordinary` has the lowest level's files."""
        shutil.rmtree(self._tree, ignore_errors=True)
        shutil.copytree(ordinary, self._tree, copy_function=os.link)
        lowest = self._links.levels[0]
        for path, binary in self._links.binaries.items():
            (self._tree / path).unlink(missing_ok=True)
            if path in self._variants:
                for level, variant in self._variants[path].items():
                    self._place(binary, level, self._tree / variant)
            elif lowest in binary.by_level:
                self._place(binary, lowest, self._tree / path)
            elif binary.kind == "grafted" and self._variants:
                self._place(binary, next(iter(binary.by_level)), self._tree / path)

    def _place(self, binary: Compiled, level: str, file: Path) -> None:
        if file.exists():
            return
        file.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(binary.by_level[level].path, file)
        if binary.kind != "grafted":
            self._link_to_variants(binary, level, file)

    def _link_to_variants(self, binary: Compiled, level: str, file: Path) -> None:
        """Linking past the forwarder keeps what it cannot carry: thread-local data and copy relocations."""
        elf = binary.by_level[level]
        search_path = stated = list(filter(None, elf.search_path.split(":")))
        for needed, path in self._links.needs[binary.path].items():
            if path not in self._variants:
                continue
            # A variant keeps its soname, so one that is loaded already does not answer to its file's name.
            if _scheme(path) == _scheme(binary.path):
                folder = posixpath.relpath(
                    f"/{posixpath.dirname(path)}", f"/{posixpath.dirname(binary.path)}"
                )
                entry = f"$ORIGIN/{folder}".removesuffix("/.")
                is_found = "/" in needed or entry in (
                    each.rstrip("/").removesuffix("/.") for each in search_path
                )
                search_path = search_path if is_found else [*search_path, entry]
            elif "ORIGIN" not in elf.search_path:
                continue
            variant = PurePosixPath(self._variants[path][level]).name
            self._patch(
                file, "--replace-needed", needed, str(PurePosixPath(needed).with_name(variant))
            )
        if search_path != stated:
            inherited = ["--force-rpath"] if elf.search_path_is_inherited else []
            self._patch(file, *inherited, "--set-rpath", ":".join(search_path))

    def _patch(self, file: Path, *arguments: str) -> None:
        must_run(
            self._step, "patchelf", [self._patchelf, *arguments, str(file)], os.environ, self._tree
        )


def _scheme(path: str) -> str:
    """Which of the installer's folders a file goes to. Only within one are relative paths known."""
    return "".join(re.findall(r"^[^/]+\.data/[^/]+/", path))
