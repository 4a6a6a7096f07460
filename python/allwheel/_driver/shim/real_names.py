"""Puts the real compiler's path where a build has noted down the shim's."""

from __future__ import annotations

import os

from .files import write

SHIM_FOLDER = "allwheel-shims"
LINK_FOLDER = "real-compilers"
"""Beside each folder of shims. A link of the same name leads to each one's compiler."""
PINNED = "allwheel-pinned"
"""Starts the name of a shim that stands for a compiler given by its path."""
SHIM_MARKS = (SHIM_FOLDER.encode(), PINNED.encode())
"""A file that names a shim holds one of these."""


def with_real_names(data: bytes, work: str) -> bytes:
    """The data with real paths. Outside text nothing may move, so slashes pad them in front."""
    if not any(mark in data for mark in SHIM_MARKS):
        return data
    is_text = b"\0" not in data
    for ours, real in sorted(_real_paths(work).items(), key=lambda pair: -len(pair[0])):
        if is_text or len(real) <= len(ours):
            data = data.replace(ours, real if is_text else real.rjust(len(ours), b"/"))
    return data


def correct_source(path: str, data: bytes, work: str, mark: str) -> bool:
    """Rewrites a generated file and creates `mark`. The date stays, so make does not notice."""
    corrected = with_real_names(data, work)
    if corrected == data:
        return False
    path, before = os.path.realpath(path), os.stat(path)
    fresh = f"{path}.{os.getpid()}"
    write(fresh, corrected)
    os.chmod(fresh, before.st_mode)
    os.utime(fresh, ns=(before.st_atime_ns, before.st_mtime_ns))
    write(mark)
    os.replace(fresh, path)
    return True


def _real_paths(work: str) -> dict[bytes, bytes]:
    """By a shim's name, for all builds so far: a level may use a file made while preparing."""
    paths: dict[str, str] = {}
    for toolchain in os.listdir(work):
        links = os.path.join(work, toolchain, LINK_FOLDER)
        for name in os.listdir(links) if os.path.isdir(links) else []:
            real = os.readlink(os.path.join(links, name))
            paths[os.path.join(work, toolchain, SHIM_FOLDER, name)] = real
            if name.startswith(PINNED):
                paths[name] = real
    return {os.fsencode(ours): os.fsencode(real) for ours, real in paths.items()}
