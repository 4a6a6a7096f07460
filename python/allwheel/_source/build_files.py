"""Tells by their names which files a build compiles, runs or leaves behind."""

import re
from pathlib import Path

# setuptools would take the binaries in these as up to date, whatever flags made them.
STALE_BUILD_FOLDER = r"build/(temp|lib|bdist)\.(linux|macosx|win)[^/]*"

_SOURCE_SUFFIX = re.compile(
    r"\.(c|cc|cpp|cxx|c\+\+|cu|h|hh|hpp|hxx|inc|inl|ipp|s|asm|i|pyx|pxd|pxi|rs|zig|go"
    r"|f|for|f77|f90|f95|f03|f08|pyf)",
    re.IGNORECASE,
)
_SCRIPT_SUFFIXES = {".py", ".sh", ".cmake", ".mk", ".am", ".ac", ".bzl"}
_SCRIPT_NAMES = {
    "pyproject.toml",
    "setup.cfg",
    "MANIFEST.in",
    "CMakeLists.txt",
    "meson.build",
    "Makefile",
    "build.rs",
    "Cargo.toml",
    "SConstruct",
    "BUILD",
    "BUILD.bazel",
    "cibuildwheel.toml",
    "hatch.toml",
}


def is_project(folder: Path) -> bool:
    return (folder / "pyproject.toml").is_file() or (folder / "setup.py").is_file()


def is_source(path: Path) -> bool:
    """Whether a compiler reads it, as a source or a header."""
    return bool(_SOURCE_SUFFIX.fullmatch(path.suffix))


def is_script(path: Path) -> bool:
    """Whether a build may run it, or take its settings from it."""
    return path.suffix in _SCRIPT_SUFFIXES or path.name in _SCRIPT_NAMES
