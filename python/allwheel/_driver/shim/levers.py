"""What the levers of `tuning` do to a command of GCC or Clang. None of them lets arithmetic be reordered."""

from __future__ import annotations

import os

from .arguments import Command
from .flags import is_clang
from .nvcc import compiles_for_nvcc
from .rewrite import Rewrite

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_FLAGS = {
    "local-binding": ["-fno-plt", "-fno-semantic-interposition"],
    "unroll": ["-funroll-loops"],
    "vector-256": ["-mprefer-vector-width=256"],
    "vector-512": ["-mprefer-vector-width=512"],
}
_FORTRAN = ("gfortran", "f77", "f95", "flang")


def chosen_compiler(config: dict[str, Any], compiler: str) -> str:
    name = os.path.basename(compiler)
    if not config["clang"] or any(each in name for each in _FORTRAN):
        return compiler
    return str(config["clang"]["cxx" if "++" in name else "c"])


def _is_our_clang(rewrite: Rewrite) -> bool:
    clang = rewrite.config["clang"]
    return bool(clang) and rewrite.compiler in (clang["c"], clang["cxx"])


def clang_link_flags(rewrite: Rewrite) -> list[str]:
    return list(rewrite.config["clang"]["link_flags"]) if _is_our_clang(rewrite) else []


def clang_math_flags(rewrite: Rewrite, command: Command) -> list[str]:
    """Code that GCC's -ffast-math lets keep an infinity as a marker gets garbage for it from Clang's."""
    is_needed = _is_our_clang(rewrite) and command.flags & {
        "-ffast-math",
        "-Ofast",
        "-ffinite-math-only",
    }
    return rewrite.add("-fno-finite-math-only") if is_needed else []


def lever_flags(rewrite: Rewrite, command: Command) -> list[str]:
    """They go before the project's own, which so can turn each off."""
    levers = rewrite.config["levers"]
    flags = [flag for lever in levers for flag in _FLAGS.get(lever, [])]
    if "local-binding" in levers and command.links and "-shared" in command.flags:
        flags.append("-Wl,-Bsymbolic-functions")
    # The assembly that holds device code has the same labels in every file, so such files cannot be merged.
    if "lto" in levers and not compiles_for_nvcc(command):
        # Objects keep their machine code too, for ar, nm and configure, which may not know the compiler's own form.
        fat = (
            ["-ffat-lto-objects"]
            if rewrite.macros(["-Werror", "-flto", "-ffat-lto-objects"])
            else []
        )
        flags += ["-flto" if is_clang(rewrite) else "-flto=auto", *fat]
        # GCC remembers how each object was to be optimised, and Clang goes by the link's own flags.
        flags += ["-O3"] if is_clang(rewrite) and not command.sources else []
    return rewrite.add(*flags)
