"""Finds what no comparison can show, because it depends on code outside the wheel."""

from __future__ import annotations

import mmap
import os
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from ..output import listed
from ..protocol import BuildPlan, Finding
from .inventory import HEADER_ENDINGS, Inventory

_INCLUDED_FROM_A_FOLDER = re.compile(r"#\s*include\s*[<\"]([\w.+-]+/[^>\"]+)")
_SYSTEM_FOLDERS = ("sys/", "linux/", "asm/", "bits/", "arpa/", "net/", "netinet/", "../", "./")
_PYTHONS_FOLDERS = ("cpython/", "internal/")
_NAMED_IN_ASSERTIONS = tuple(
    map(os.fsencode, (*HEADER_ENDINGS, ".c", ".cc", ".cpp", ".cu", ".pxd", ".pyx", ".rs"))
)


def public_layouts(plan: BuildPlan, inventory: Inventory) -> Iterator[Finding]:
    """Code that is compiled against such a header elsewhere may disagree with the level that loads."""
    macros = {"__BIGGEST_ALIGNMENT__", *(macro for level in plan.levels for macro in level.macros)}
    for header in inventory.headers:
        if _can_follow_the_level(header, inventory, macros):
            yield Finding(
                "public-layout",
                header,
                f"The data layouts of the header {header} can follow the CPU level.",
            )


def _can_follow_the_level(header: str, inventory: Inventory, macros: set[str]) -> bool:
    """It asks for a CPU feature, or includes another library's header, which may."""
    text = (inventory.tree / header).read_text(errors="replace")
    shipped = {PurePosixPath(name).name for name in inventory.headers}
    stable = (*_SYSTEM_FOLDERS, *_PYTHONS_FOLDERS)
    included = (
        name for name in _INCLUDED_FROM_A_FOLDER.findall(text) if not name.startswith(stable)
    )
    return bool(macros.intersection(re.findall(r"\w+", text))) or any(
        PurePosixPath(name).name not in shipped for name in included
    )


def build_paths(plan: BuildPlan, tree: Path) -> Iterator[Finding]:
    folders = b"|".join(
        re.escape(os.fsencode(each)) for each in (plan.workspace.work, plan.workspace.toolbox)
    )
    pattern = re.compile(rb"(?:" + folders + rb")/[\w./+-]*")
    found = {}
    for file in sorted(tree.rglob("*")):
        # A bill of materials is meant to tell where things came from.
        if file.is_file() and file.stat().st_size and not file.match("*.dist-info/sboms/*"):
            with (
                file.open("rb") as stream,
                mmap.mmap(stream.fileno(), 0, prot=mmap.PROT_READ) as content,
            ):
                paths = [
                    path
                    for path in pattern.findall(content)
                    if not path.endswith(_NAMED_IN_ASSERTIONS)
                ]
            if paths:
                found[str(file.relative_to(tree))] = os.fsdecode(paths[0])
    if found:
        yield Finding(
            "build-path",
            "",
            "These files name a folder of the build, which no user will have:"
            f" {listed(list(found))}. One is {next(iter(found.values()))}. That is harmless unless"
            " the project uses the path at run time.",
        )
