"""Reads which compiler made a wheel, from the notes that compilers leave in a binary."""

import re
import zipfile
from collections.abc import Iterator
from pathlib import Path

from allwheel._driver.protocol import Finding, is_grafted
from allwheel._wheel.binaries import read_binaries, sections_of

# In this order, since whatever a binary was compiled by, its start-up files are GCC's.
_NOTES = {
    "Rust": rb"rustc version (\d+)",
    "Clang": rb"clang version (\d+)",
    "GCC": rb"GCC: \([^\0]*?\) (\d+)",
}


def older_compiler(wheel: Path, published: Path, arch: str) -> Iterator[Finding]:
    """A finding for each compiler whose major version is older in `wheel` than in `published`."""
    theirs = _compilers_of(published, arch)
    ours = _compilers_of(wheel, arch) if theirs else {}
    for name, version in ours.items():
        if version < theirs.get(name, 0):
            message = (
                f"This wheel was compiled by {name} {version}, and the published one by {name}"
                f" {theirs[name]}. An older compiler can make slower code. Use a newer one, or"
                " measure with benchmark-command."
            )
            yield Finding("older-compiler", name, message)


def _compilers_of(wheel: Path, arch: str) -> dict[str, int]:
    """The oldest major version of each that made one of the project's binaries."""
    found: dict[str, int] = {}
    with zipfile.ZipFile(wheel) as archive:
        for path, notes in read_binaries(
            archive, arch, lambda elf: sections_of(elf, ".comment")[:4096], b""
        ):
            for name, pattern in _NOTES.items():
                if not is_grafted(path) and (versions := re.findall(pattern, notes)):
                    newest = max(map(int, versions))
                    found[name] = min(found.get(name, newest), newest)
                    break
    return found
