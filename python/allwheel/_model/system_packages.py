"""One name for a library or tool, whichever package manager an image has."""

import re
import tomllib
from functools import cache
from pathlib import Path
from typing import Literal

from allwheel._driver.protocol import SystemPackage

NAME = r"(?!.*\.(deb|rpm)$)[A-Za-z0-9]([\w+.-]{0,78}[A-Za-z0-9+])?"
"""Nothing that a package manager would take for an option, a file, a pattern or a removal."""
Need = Literal["modules", "headers", "libraries", "programs"]


@cache
def _table() -> dict[str, dict[str, list[str]]]:
    rows = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    return {name: {key: words.split() for key, words in row.items()} for name, row in rows.items()}


def known_name(name: str) -> str | None:
    """Ours for a name of ours, of apt's, of dnf's, or of the library's."""
    stem = name.lower().removeprefix("lib")
    for ours, row in _table().items():
        if stem == ours.removeprefix("lib") or name in (*row["apt"], *row["dnf"]):
            return ours
    return provider_of("libraries", stem)


def provider_of(kind: Need, needed: str) -> str | None:
    spellings = {needed, needed.lower(), f"{needed.partition('/')[0]}/"}
    return next(
        (name for name, row in _table().items() if not spellings.isdisjoint(row.get(kind, ()))),
        None,
    )


def system_package(name: str, *, required: bool) -> SystemPackage:
    if ours := known_name(name):
        row = _table()[ours]
        module = next(iter(row.get("modules", ())), "")
        return SystemPackage(name, {"apt": [row["apt"]], "dnf": [row["dnf"]]}, required, module)
    stem = re.sub(r"^lib|-dev(el)?$", "", name)
    headers = {
        "apt": [f"lib{stem}-dev", f"{stem}-dev"],
        "dnf": [f"{stem}-devel", f"lib{stem}-devel"],
    }
    # It may mean a library or a program, and many names are both.
    return SystemPackage(
        name, {manager: [choices, [name]] for manager, choices in headers.items()}, required
    )
