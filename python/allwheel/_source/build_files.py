"""Which files a build compiles or runs, and their text. Nothing runs here, so what they say is only a sign."""

from contextlib import suppress
from pathlib import Path

_COMPILED = (
    ".c .cc .cpp .cxx .c++ .cu .h .hh .hpp .hxx .inc .inl .ipp .s .asm .i .pyx .pxd .pxi .rs"
    " .zig .go"
)
_FORTRAN = ".f .for .f77 .f90 .f95 .f03 .f08 .pyf"
_SOURCE_SUFFIXES = frozenset(f"{_COMPILED} {_FORTRAN}".split())
_SCRIPT_SUFFIXES = frozenset((".py", ".sh", ".cmake", ".mk", ".am", ".ac", ".bzl"))
_BUILD_NAMES = frozenset(
    {
        "pyproject.toml",
        "setup.cfg",
        "MANIFEST.in",
        "CMakeLists.txt",
        "meson.build",
        "Makefile",
        "build.rs",
    }
    | {"Cargo.toml", "SConstruct", "BUILD", "BUILD.bazel", "cibuildwheel.toml", "hatch.toml"}
)
_LONGEST_READ = 4 * 2**20


def is_source(path: Path) -> bool:
    return path.suffix.lower() in _SOURCE_SUFFIXES


def is_script(path: Path) -> bool:
    return path.suffix in _SCRIPT_SUFFIXES or path.name in _BUILD_NAMES


def text_of(path: Path) -> str:
    """Its start, if it is long. Empty unless it is a file that can be read."""
    with suppress(OSError):
        if path.is_file():
            with path.open(encoding="utf-8-sig", errors="replace") as file:
                return file.read(_LONGEST_READ)
    return ""
