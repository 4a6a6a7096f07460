"""Reads the ELF files of a wheel that anyone may have built."""

import shutil
import struct
import tempfile
import zipfile
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from allwheel._driver.protocol import is_loadable

_Fact = TypeVar("_Fact")
DAMAGED_ELF = (ELFError, struct.error, ValueError, OverflowError)
"""What reading a damaged binary raises."""


def read_binaries(
    archive: zipfile.ZipFile,
    arch: str,
    read: Callable[[ELFFile], _Fact],
    if_damaged: _Fact,
    among: Iterable[str] | None = None,
) -> Iterator[tuple[str, _Fact]]:
    """Each binary's name, and what `read` finds in it. The audit reports a damaged one."""
    for name in archive.namelist() if among is None else among:
        with archive.open(name) as packed:
            if not is_loadable(header := packed.read(20), arch):
                continue
            with tempfile.TemporaryFile() as file:
                file.write(header)
                shutil.copyfileobj(packed, file)
                try:
                    fact = read(ELFFile(file))
                except DAMAGED_ELF:
                    fact = if_damaged
        yield name, fact


def sections_of(elf: ELFFile, *names: str) -> bytes:
    """The bytes of these sections as they are stored, and no more than the file holds."""
    content = b""
    for section in filter(None, map(elf.get_section_by_name, names)):
        elf.stream.seek(section["sh_offset"])
        content += elf.stream.read(min(section["sh_size"], elf.stream_len))
    return content
