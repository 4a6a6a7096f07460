"""Gives Python's own flags to a compile that has no -O.

Since setuptools 75.7, CFLAGS replaces Python's flags, so a mere CFLAGS=-g0 gives unoptimised code with asserts.
"""

from __future__ import annotations

import os

from .arguments import Command
from .rewrite import Rewrite

_OPTIMISATION_LEVEL = ("-O", "--optimize")
_GO_WITH_OPTIMISATION = ("-DNDEBUG", "-fwrapv", "-fno-strict-overflow", "-fno-strict-aliasing")
# Assembly, and what nvcc compiles to register device code.
_NOTHING_TO_OPTIMISE = (".s", ".sx", "link.stub")
_FORTRAN = (".f", ".for", ".fpp", ".f77", ".f90", ".f95", ".f03", ".f08")
# A library's source may well have a main function, for a test of its own.
_FOR_A_LIBRARY = {"-shared", "-fPIC", "-fpic"}
_LARGEST_PROBE = 8192
_CMAKE_DEBUG = b"\ncmake_build_type:string=debug\n"


def lacks_optimisation(rewrite: Rewrite, command: Command) -> bool:
    """Whether nothing chose how far to optimise: no flag, no script around the compiler, and no Debug build."""
    stated = command.flags - set(rewrite.config["drop_flags"])
    if any(flag.startswith(_OPTIMISATION_LEVEL) for flag in stated):
        return False
    if all(source.lower().endswith(_NOTHING_TO_OPTIMISE) for source in command.sources):
        return False
    if not _python_level(rewrite):
        return False
    compiler_optimises = "__OPTIMIZE__" in (rewrite.macros(rewrite.config["flags"]) or "")
    return not compiler_optimises and not _is_cmake_debug_build()


def python_flags(rewrite: Rewrite, command: Command) -> list[str]:
    """Python's -O level, then the flags that go with it. They come before the project's own, which so win."""
    if _may_be_a_probe(command):
        return []
    if any(source.lower().endswith(_FORTRAN) for source in command.sources):
        return [_python_level(rewrite)]
    usable = set(rewrite.config["python_flags"]) - set(rewrite.config["drop_flags"]) - command.flags
    if any("NDEBUG" in word for word in command.arguments):
        usable.discard("-DNDEBUG")
    return [_python_level(rewrite), *(flag for flag in _GO_WITH_OPTIMISATION if flag in usable)]


def _python_level(rewrite: Rewrite) -> str:
    """Python's last -O flag, or else -O2. Empty if drop-flags names both."""
    levels = [
        "-O2",
        *(
            flag
            for flag in rewrite.config["python_flags"]
            if flag.startswith("-O") and flag != "-O0"
        ),
    ]
    return next((flag for flag in reversed(levels) if flag not in rewrite.config["drop_flags"]), "")


def _may_be_a_probe(command: Command) -> bool:
    """A build asks the compiler a question with a small program. Optimising can remove the very call in question."""
    if command.flags & _FOR_A_LIBRARY:
        return False
    if not all(map(os.path.isfile, command.sources)):
        return True
    if sum(map(os.path.getsize, command.sources)) > _LARGEST_PROBE:
        return False
    return any(map(_has_main, command.sources))


def _has_main(source: str) -> bool:
    with open(source, "rb") as file:
        words = file.read().replace(b"(", b" ( ").split()
    return (b"main", b"(") in zip(words, words[1:])


def _is_cmake_debug_build() -> bool:
    """Such a build passes no -O0, so only the cache in its build folder shows that it was asked for."""
    folder = os.getcwd()
    while folder != os.sep:
        cache = os.path.join(folder, "CMakeCache.txt")
        if os.path.isfile(cache):
            with open(cache, "rb") as file:
                return _CMAKE_DEBUG in file.read().lower()
        folder = os.path.dirname(folder)
    return False
