"""Reads which compiler made a wheel, from the notes that compilers leave in a binary."""

import io
import re
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

_OWN_BINARY = re.compile(r"(?![^/]+\.libs/).*\.so(\.\w+)*")
_LARGEST_READ = 64 * 2**20
_BINARIES_READ = 3
# In this order, since whatever a binary was compiled by, its start-up files are GCC's.
_NOTES = {"Rust": rb"rustc version (\d+)", "Clang": rb"clang version (\d+)", "GCC": rb"GCC: \([^\0]*?\) (\d+)"}


def older_compiler(wheel: Path, published: Path) -> list[str]:
    """Returns a warning if `wheel` is from an older major version of the compiler that made `published`."""
    theirs = _compilers_of(published)
    ours = _compilers_of(wheel) if theirs else {}
    return [
        f"This wheel was compiled by {name} {version}, and the published one by {name} {theirs[name]}. An older "
        "compiler can make slower code. Use a newer one, or measure with benchmark-command."
        for name, version in ours.items()
        if version < theirs.get(name, 0)
    ]


def _compilers_of(wheel: Path) -> dict[str, int]:
    """The newest major version of each, in the largest binaries."""
    found: dict[str, int] = {}
    with suppress(zipfile.BadZipFile, zlib.error), zipfile.ZipFile(wheel) as archive:
        members = [each for each in archive.infolist() if _OWN_BINARY.fullmatch(each.filename)]
        members = [each for each in members if each.file_size <= _LARGEST_READ]
        for member in sorted(members, key=lambda each: each.file_size)[-_BINARIES_READ:]:
            notes = _notes_in(archive.read(member))
            for name, pattern in _NOTES.items():
                if versions := re.findall(pattern, notes):
                    found[name] = max(found.get(name, 0), *map(int, versions))
                    break
    return found


def _notes_in(binary: bytes) -> bytes:
    with suppress(ELFError):
        if section := ELFFile(io.BytesIO(binary)).get_section_by_name(".comment"):
            return binary[section["sh_offset"] :][: min(section["sh_size"], 4096)]
    return b""
