"""Leads an installer to just one copy's wheels, in an output folder that may hold other builds of them too."""

import hashlib
from collections.abc import Iterable
from html import escape
from pathlib import Path
from urllib.parse import quote

from allwheel._api.builds import Wheel
from allwheel._lockfiles.entries import LocalWheel


def write_links(wheels: Iterable[Wheel | LocalWheel]) -> Path:
    """Returns a page for --find-links, in a folder beside the wheels.

    Installers prefer a file whose hash a page states, so with a bare folder they would take a published one.
    """
    local = {wheel.filename: wheel for wheel in wheels if isinstance(wheel, LocalWheel)}
    links = [
        f'<a href="../{quote(name)}#sha256={local[name].sha256}">{escape(name)}</a>'
        for name in sorted(local)
    ]
    page = "\n".join(["<!DOCTYPE html>", *links, ""]).encode()
    folder = next(iter(local.values())).path.with_name(
        f"links-{hashlib.sha256(page).hexdigest()[:12]}"
    )
    folder.mkdir(exist_ok=True)
    (folder / "index.html").write_bytes(page)
    return folder / "index.html"
