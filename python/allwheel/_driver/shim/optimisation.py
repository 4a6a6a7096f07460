"""Gives Python's own flags to a compile that has no -O.

Since setuptools 75.7, CFLAGS replaces Python's flags, so a mere CFLAGS=-g0 gives unoptimised code
with asserts.
"""

from __future__ import annotations

import os

from .arguments import FORTRAN_ENDINGS, Command
from .files import read
from .rewrite import Rewrite
from .settings import settings

_OPTIMISATION_LEVEL = ("-O", "--optimize")
_GO_WITH_OPTIMISATION = ("-DNDEBUG", "-fwrapv", "-fno-strict-overflow", "-fno-strict-aliasing")
# Assembly, and what nvcc compiles to register device code.
_NOTHING_TO_OPTIMISE = (".s", ".sx", "link.stub")
# A library's source may well have a main function, for a test of its own.
_FOR_A_LIBRARY = {"-shared", "-fPIC", "-fpic"}
_LARGEST_PROBE = 8192
_CMAKE_DEBUG = b"\ncmake_build_type:string=debug\n"


def lacks_optimisation(rewrite: Rewrite, command: Command) -> bool:
    """Whether nothing chose how far to optimise: no flag, no wrapper script, no Debug build."""
    stated = command.flags - settings.drop_flags
    if any(flag.startswith(_OPTIMISATION_LEVEL) for flag in stated):
        return False
    if all(source.lower().endswith(_NOTHING_TO_OPTIMISE) for source in command.sources):
        return False
    if not _python_level():
        return False
    compiler_optimises = "__OPTIMIZE__" in rewrite.macros(settings.flags)
    return not compiler_optimises and not _is_cmake_debug_build()


def python_flags(command: Command) -> list[str]:
    """Python's -O level, then the flags that go with it. The project's own follow, and win."""
    if _may_be_a_probe(command):
        return []
    if any(source.lower().endswith(FORTRAN_ENDINGS) for source in command.sources):
        return [_python_level()]
    usable = set(settings.python_flags) - settings.drop_flags - command.flags
    if any("NDEBUG" in word for word in command.arguments):
        usable.discard("-DNDEBUG")
    return [_python_level(), *(flag for flag in _GO_WITH_OPTIMISATION if flag in usable)]


def _python_level() -> str:
    """Python's last -O flag, or else -O2. Empty if drop-flags names both."""
    levels = (flag for flag in ["-O2", *settings.python_flags] if flag.startswith("-O"))
    usable = [flag for flag in levels if flag != "-O0" and flag not in settings.drop_flags]
    return usable[-1] if usable else ""


def _may_be_a_probe(command: Command) -> bool:
    """Whether it may be a test of the compiler. Optimising can remove the very call in question."""
    if command.flags & _FOR_A_LIBRARY:
        return False
    if not all(map(os.path.isfile, command.sources)):
        return True
    if sum(map(os.path.getsize, command.sources)) > _LARGEST_PROBE:
        return False
    return any(map(_has_main, command.sources))


def _has_main(source: str) -> bool:
    words = read(source).replace(b"(", b" ( ").split()
    return (b"main", b"(") in zip(words, words[1:])


def _is_cmake_debug_build() -> bool:
    """Such a build passes no -O0, so only the cache in its build folder shows the choice."""
    folder = os.getcwd()
    while folder != os.sep:
        cache = os.path.join(folder, "CMakeCache.txt")
        if os.path.isfile(cache):
            return _CMAKE_DEBUG in read(cache).lower()
        folder = os.path.dirname(folder)
    return False
