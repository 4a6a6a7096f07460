"""What the files of an unpacked source show."""

import re
from pathlib import Path

from allwheel._advice.wheel_code import WIDE_VECTORS
from allwheel._cpu.levels import levels_of

_COMPILED_SUFFIX = re.compile(r"(?i)\.(c|cc|cpp|cxx|c\+\+|cu|pyx|rs|f|f90|f95|s|zig|go)")
# With these, Python is compiled, or the C is written at build time.
_COMPILING_WORD = re.compile(rb"cffi_modules|ext[_-]modules|mypyc|cythonize|nuitka|pythran")
_C_FILE = re.compile(r"(?i)\.([ch](pp|xx)?|cc|hh|inc|inl|ipp|pyx|pxd)")
_NOT_SHIPPED = re.compile(r"(?i)(^|/)(tests?|bench\w*|examples?|docs?|cmake)/")
_VECTOR_CODE = re.compile(rb"intrin\.h|arm_(neon|sve)\.h|vector_size")
_LONGEST_READ = 2**23


def may_compile(root: Path) -> bool:
    """Whether a source has code to compile, or its configuration names a way to make some."""
    configs = (root / name for name in ("setup.py", "setup.cfg", "pyproject.toml"))
    if any(path.is_file() and _COMPILING_WORD.search(_start_of(path)) for path in configs):
        return True
    return any(_COMPILED_SUFFIX.fullmatch(path.suffix) for path in root.rglob("*"))


def file_choosing_vectors(root: Path, arch: str) -> str | None:
    """A file whose `#if` asks the compiler for wide vectors, if the source has vector code."""
    macros = "|".join(filter(WIDE_VECTORS.search, levels_of(arch)[-1].macros))
    condition = re.compile(rf"(?m)^[ \t]*#[ \t]*(el)?if.*({macros})".encode())
    choosing, has_vector_code = None, False
    for path in sorted(root.rglob("*")):
        name = path.relative_to(root).as_posix()
        if _C_FILE.fullmatch(path.suffix) and not _NOT_SHIPPED.search(name) and path.is_file():
            text = _start_of(path)
            choosing = choosing or (name if condition.search(text) else None)
            has_vector_code |= bool(_VECTOR_CODE.search(text))
            if choosing and has_vector_code:
                return choosing
    return None


def _start_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_LONGEST_READ)
