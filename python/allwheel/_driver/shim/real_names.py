"""A build that notes down its compiler finds the shim. This puts the real compiler's path in such notes."""

from __future__ import annotations

import os

SHIM_FOLDER = "allwheel-shims"
LINK_FOLDER = "real-compilers"
"""Beside each folder of shims. A link of the same name leads to each one's compiler."""
PINNED = "allwheel-pinned"
"""Starts the name of a shim that stands for a compiler given by its path."""
_MARKS = (SHIM_FOLDER.encode(), PINNED.encode())


def names_a_shim(data: bytes) -> bool:
    return any(mark in data for mark in _MARKS)


def with_real_names(data: bytes, work: str) -> bytes:
    """In anything but text nothing may move, so there the real path gets more slashes in front."""
    if not names_a_shim(data):
        return data
    is_text = b"\0" not in data
    for ours, real in sorted(_real_paths(work).items(), key=lambda pair: -len(pair[0])):
        if is_text or len(real) <= len(ours):
            data = data.replace(ours, real if is_text else real.rjust(len(ours), b"/"))
    return data


def correct_source(path: str, data: bytes, work: str, mark: str) -> bool:
    """Rewrites a file that the build generated, and creates `mark`. The date stays, so that make does not notice."""
    corrected = with_real_names(data, work)
    if corrected == data:
        return False
    path, before = os.path.realpath(path), os.stat(path)
    with open(f"{path}.{os.getpid()}", "wb") as file:
        file.write(corrected)
    os.chmod(file.name, before.st_mode)
    os.utime(file.name, ns=(before.st_atime_ns, before.st_mtime_ns))
    os.close(os.open(mark, os.O_CREAT))
    os.replace(file.name, path)
    return True


def _real_paths(work: str) -> dict[bytes, bytes]:
    """Of every toolchain so far: a level may use a file that was generated while preparing."""
    paths: dict[str, str] = {}
    for toolchain in os.listdir(work):
        links = os.path.join(work, toolchain, LINK_FOLDER)
        for name in os.listdir(links) if os.path.isdir(links) else []:
            real = os.readlink(os.path.join(links, name))
            paths[os.path.join(work, toolchain, SHIM_FOLDER, name)] = real
            if name.startswith(PINNED):
                paths[name] = real
    return {os.fsencode(ours): os.fsencode(real) for ours, real in paths.items()}
