"""The suffixes of C, C++ and CUDA sources, and the folder that holds our own."""

from pathlib import Path

C_SUFFIX, CUDA_SUFFIX = ".c", ".cu"
SOURCE_SUFFIXES = (C_SUFFIX, ".cc", ".cpp", ".cxx", CUDA_SUFFIX)

_PACKAGE = Path(__file__).resolve().parent
# It is inside the installed package, or at the root of a checkout.
CSRC = _PACKAGE / "csrc" if (_PACKAGE / "csrc").is_dir() else _PACKAGE.parents[1] / "csrc"
