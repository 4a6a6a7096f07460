"""Decides whether a compile goes through ccache, and adds to its key what ccache overlooks."""

from __future__ import annotations

import os

from .arguments import Command
from .files import digest
from .nvcc import compiles_for_nvcc
from .rewrite import Rewrite
from .running import CompilerRun
from .settings import settings


def ccache_variables(rewrite: Rewrite, command: Command, listing: str) -> dict[str, str] | None:
    """None if the compile is not to be cached. `listing` will name its headers."""
    if not settings.ccache or settings.profile or command.links or not listing:
        return None
    # ccache cannot see what such a library does to the compiler, and may be unable to load it.
    if os.environ.get("LD_PRELOAD") or os.environ.get("LD_AUDIT"):
        return None
    # What nvcc generates names its process id, so it would fill the cache and never be found.
    if compiles_for_nvcc(command):
        return None
    # Such as -fplugin=FILE or a sanitizer's list.
    values = (
        flag.rpartition("=")[2]
        for flag in sorted(command.flags)
        if "=" in flag and not flag.startswith("-D")
    )
    # The preprocessor evens out spacing, which debug information records.
    files = [name for name in (*command.sources, *values) if os.path.isfile(name)]
    if any(os.pathsep in name for name in files):
        return None
    return {
        **{name: value for name, value in os.environ.items() if not name.startswith("CCACHE_")},
        **settings.ccache_variables,
        "CCACHE_COMPILERCHECK": f"string:{_identity(rewrite)}",
        "CCACHE_EXTRAFILES": os.pathsep.join(files),
    }


def may_be_ccaches_failure(done: CompilerRun) -> bool:
    """A compiler refuses code with status 1 and says why. A failure of ccache has its name."""
    is_the_compilers = done.status == 1 and done.diagnostics and b"ccache" not in done.diagnostics
    return bool(done.status) and not is_the_compilers


def _identity(rewrite: Rewrite) -> str:
    """A hash of the compiler. Its version misses an edited wrapper, or another assembler."""
    parts = [(rewrite.ask([f"-print-prog-name={name}"]) or name).strip() for name in ("as", "cc1")]
    paths = [os.path.join(folder, part) for part in parts for folder in os.get_exec_path()]
    programs = [
        os.stat(path) for path in dict.fromkeys([rewrite.compiler, *paths]) if os.path.isfile(path)
    ]
    return digest(
        rewrite.ask(["--version"]), *(f"{each.st_size} {each.st_mtime}" for each in programs)
    )
