"""Leads an installer to just one copy's wheels, in an output folder that may hold other builds of them too."""

import hashlib
from collections.abc import Iterable
from html import escape
from pathlib import Path
from urllib.parse import quote

from allwheel._client.resources import Wheel
from allwheel._lockfiles.entries import LocalWheel


def write_links(wheels: Iterable[Wheel | LocalWheel]) -> Path:
    """Returns a folder for --find-links, beside the wheels.

    Older uv reads only a folder's wheels, so it has a symbolic link to each. pip lets a hash decide between ours and
    the published wheel only if a page states it, so it has a page too.
    """
    local = {wheel.filename: wheel for wheel in wheels if isinstance(wheel, LocalWheel)}
    links = [f'<a href="../{quote(name)}#sha256={local[name].sha256}">{escape(name)}</a>' for name in sorted(local)]
    page = "\n".join(["<!DOCTYPE html>", *links, ""]).encode()
    folder = next(iter(local.values())).path.with_name(f"links-{hashlib.sha256(page).hexdigest()[:12]}")
    folder.mkdir(exist_ok=True)
    (folder / "index.html").write_bytes(page)
    for name in local:
        (folder / name).unlink(missing_ok=True)
        (folder / name).symlink_to(Path("..", name))
    return folder
