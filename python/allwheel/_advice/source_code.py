"""What the files of an unpacked source show."""

import re
from pathlib import Path

from allwheel._advice.wheel_code import WIDE_VECTORS
from allwheel._cpu.levels import levels_of
from allwheel._text import text_of

# Code may be a template, and CMake may download all of it.
_COMPILED_FILE = re.compile(
    r"(?i).+\.(c|cc|cpp|cxx|c\+\+|cu|pyx|rs|f|f90|f95|s|zig|go)(\.(in|tp|src))?|CMakeLists\.txt"
)
_CONFIGS = ("setup.py", "setup.cfg", "pyproject.toml", "build.py")
# With these, Python is compiled, or the C is written at build time.
_COMPILING_WORD = re.compile(r"cffi_modules|ext[_-]modules|mypyc|cythonize|nuitka|pythran")
_C_FILE = re.compile(r"(?i)\.([ch](pp|xx)?|cc|hh|inc|inl|ipp|pyx|pxd)")
_NOT_SHIPPED = re.compile(r"(?i)(^|/)(tests?|bench\w*|examples?|docs?|cmake)/")
_VECTOR_CODE = re.compile(r"intrin\.h|arm_(neon|sve)\.h|vector_size")


def may_compile(root: Path) -> bool:
    """Whether a source has code to compile, or its configuration names a way to make some."""
    if any(_COMPILING_WORD.search(text_of(root / name)) for name in _CONFIGS):
        return True
    return any(_COMPILED_FILE.fullmatch(path.name) for path in root.rglob("*"))


def file_choosing_vectors(root: Path, arch: str) -> str | None:
    """A file whose `#if` asks the compiler for wide vectors, if the source has vector code."""
    macros = "|".join(filter(WIDE_VECTORS.search, levels_of(arch)[-1].macros))
    condition = re.compile(rf"(?m)^[ \t]*#[ \t]*(el)?if.*({macros})")
    choosing, has_vector_code = None, False
    for path in sorted(root.rglob("*")):
        name = path.relative_to(root).as_posix()
        if _C_FILE.fullmatch(path.suffix) and not _NOT_SHIPPED.search(name):
            text = text_of(path)
            choosing = choosing or (name if condition.search(text) else None)
            has_vector_code |= bool(_VECTOR_CODE.search(text))
            if choosing and has_vector_code:
                return choosing
    return None
