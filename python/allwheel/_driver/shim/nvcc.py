"""Recognises the commands that nvcc gives its host compiler.

nvcc itself has no shim, since builds find the CUDA toolkit by where nvcc lies.
"""

from __future__ import annotations

import os

from .arguments import Command
from .files import read

_TEMPORARY = "tmpxft_"


def calling_nvcc() -> str:
    """The nvcc that runs this compiler, if one does. It exports the variables of nvcc.profile."""
    return os.path.join(os.environ.get("_HERE_", ""), "nvcc") if "_CUDART_" in os.environ else ""


def compiles_for_nvcc(command: Command) -> bool:
    """Whether nvcc made this command. Its first, which asks for the version, has no variables."""
    return not command.links and (bool(calling_nvcc()) or any(map(is_temporary, command.inputs)))


def is_temporary(path: str) -> bool:
    """Such a name holds nvcc's process id."""
    return os.path.basename(path).startswith(_TEMPORARY)


def original_sources(command: Command) -> list[str]:
    """The project's .cu file, in place of the host code that nvcc generated from it."""
    return [
        _original(source) if source.endswith(".cudafe1.cpp") else source
        for source in command.sources
    ]


def _original(generated: str) -> str:
    marked = read(generated).partition(b"\n")[0].partition(b'"')[2].rpartition(b'"')[0]
    return os.fsdecode(marked) or generated
