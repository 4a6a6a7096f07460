"""Finds whatever a project's files might require, without running its code."""

import re
from collections.abc import Iterable
from pathlib import Path

_FILES = re.compile(
    r"(.*/)?(PKG-INFO|setup\.py|[^/]*\.(toml|cfg|ini))|.*(req|dep|constraint).*\.(txt|in|pip)"
)
_LARGEST_FILE = 2**18
_VERSIONS = r"[<>=!~]=?[ \t]*\d[\w.*+!]{0,50}"
_REQUIREMENT = re.compile(
    rf"([A-Za-z0-9][\w.-]{{0,200}})(\[[\w ,.-]{{1,200}}\])?[ \t(]*((?:{_VERSIONS}[ ,]*){{0,9}})",
    re.ASCII,
)


def mentioned_requirements(root: Path, more: Iterable[str]) -> list[str]:
    """Each word of the files that state requirements, with any extras and versions after it."""
    files = (path for path in root.rglob("*") if _FILES.fullmatch(str(path.relative_to(root))))
    texts = (
        path.read_text(encoding="utf-8", errors="replace")
        for path in files
        if path.is_file() and path.stat().st_size <= _LARGEST_FILE
    )
    found = (each for text in (*texts, *more) for each in _REQUIREMENT.findall(text))
    return sorted({"".join(each).rstrip(" ,") for each in found})
