"""What the copies of all formats share: their comments, and the way to wheels on disk."""

import hashlib
import os
from collections.abc import Iterable
from html import escape
from pathlib import Path
from urllib.parse import quote

from allwheel._api.builds import Wheel
from allwheel._lockfiles.entries import LocalWheel

# An environment keeps a wheel's name but not its hash, so a copy ends with the names of ours.
_LIST_HEADING = "# allwheel-wheels:"
_LIST_ITEM = "#   "


def heading(original: Path) -> str:
    return f"# Written by Allwheel from {original.name}. Change that file, and rebuild it again."


def relative_path(target: Path, folder: Path) -> str:
    """The path from `folder` to `target`. Links are resolved, as '..' leaves the real folder."""
    return Path(os.path.relpath(target.resolve(), folder.resolve())).as_posix()


def wheel_list(filenames: Iterable[str]) -> str:
    """The comment that ends a copy and names its rebuilt wheels."""
    return f"\n{_LIST_ITEM}".join([_LIST_HEADING, *sorted(set(filenames))]) + "\n"


def listed_wheels(copy: str) -> list[str] | None:
    """The names in a copy's `wheel_list`. None if it has none."""
    _, found, rest = copy.partition(_LIST_HEADING)
    items = (line for line in rest.splitlines() if line.startswith(_LIST_ITEM))
    return [item.removeprefix(_LIST_ITEM).strip() for item in items] if found else None


def write_links(wheels: Iterable[Wheel | LocalWheel]) -> Path:
    """Writes a page for --find-links that lists just these wheels, and returns its path.

    Their folder will not do. It may hold other builds of them, and installers would take a
    published file over one whose hash no page states.
    """
    local = {wheel.filename: wheel for wheel in wheels if isinstance(wheel, LocalWheel)}
    links = [
        f'<a href="../{quote(name)}#sha256={local[name].sha256}">{escape(name)}</a>'
        for name in sorted(local)
    ]
    page = "\n".join(["<!DOCTYPE html>", *links, ""]).encode()
    digest = hashlib.sha256(page).hexdigest()
    folder = next(iter(local.values())).path.with_name(f"links-{digest[:12]}")
    folder.mkdir(exist_ok=True)
    (folder / "index.html").write_bytes(page)
    return folder / "index.html"
