"""What a C or C++ source is called, and where ours are: inside the installed package, or at a checkout's root."""

from pathlib import Path

C_SUFFIX = ".c"
SOURCE_SUFFIXES = (C_SUFFIX, ".cc", ".cpp", ".cxx")

_PACKAGE = Path(__file__).resolve().parent
CSRC = _PACKAGE / "csrc" if (_PACKAGE / "csrc").is_dir() else _PACKAGE.parents[1] / "csrc"
