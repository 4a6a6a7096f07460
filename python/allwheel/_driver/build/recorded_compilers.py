"""Takes the shim's paths out of a wheel whose build noted its compiler down, to use or show it later."""

from __future__ import annotations

import zipfile
from pathlib import Path

from ..shim.real_names import names_a_shim, with_real_names


def name_real_compilers(wheel: Path, work: Path) -> None:
    """The shim has corrected what it saw compiled; this is for the rest. auditwheel then writes a new RECORD."""
    corrected = wheel.with_suffix(".corrected")
    with zipfile.ZipFile(wheel) as old:
        if not any(_names_a_shim(old, member) for member in old.infolist()):
            return
        with zipfile.ZipFile(corrected, "w") as new:
            for member in old.infolist():
                data = with_real_names(old.read(member), str(work))
                new.writestr(member, data, zipfile.ZIP_STORED)
    corrected.replace(wheel)


def _names_a_shim(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bool:
    tail = b""
    with archive.open(member) as file:
        while piece := file.read(2**20):
            if names_a_shim(tail + piece):
                return True
            tail = piece[-100:]
    return False
