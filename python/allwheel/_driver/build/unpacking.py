"""Unpacks a wheel, and tells whether two builds generated the same Python."""

from __future__ import annotations

import ast
import re
import shutil
import zipfile
from pathlib import Path, PurePosixPath

_PATH_OR_DATE = re.compile(
    r"(?<![\w.])/[\w.+@/-]+|\d{4}-\d\d-\d\d|\d\d:\d\d:\d\d(\.\d+)?"
    r"|(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec) +\d\d? +\d{4}"
)


def unpack(wheel: Path, tree: Path) -> list[str]:
    """Returns the names of its files."""
    shutil.rmtree(tree, ignore_errors=True)
    with zipfile.ZipFile(wheel) as archive:
        members = [member for member in archive.infolist() if not member.is_dir()]
        paths = [Path(archive.extract(member, tree)) for member in members]
    for member, path in zip(members, paths):
        path.chmod(0o755 if (member.external_attr >> 16) & 0o111 else 0o644)
    return [str(path.relative_to(tree)) for path in paths]


def without_paths_and_dates(text: str) -> str:
    return _PATH_OR_DATE.sub("", text)


def binaries_tied_to(copies: list[Path], binaries: list[str]) -> list[str]:
    """If copies of a Python file differ in more than comments, paths and dates: the binaries that it names.

    Generated code, as of cffi or SWIG, fits only the binary that it was built with.
    """
    sources = {copy.read_bytes() for copy in copies if copy.suffix == ".py" and copy.is_file()}
    if len(sources) < 2 or len(set(map(_meaning, sources))) < 2:
        return []
    words = {
        word for source in sources for word in re.findall(r"\w+", source.decode(errors="replace"))
    }
    return [path for path in binaries if PurePosixPath(path).name.partition(".")[0] in words]


def _meaning(source: bytes) -> str | bytes:
    try:
        return without_paths_and_dates(ast.dump(ast.parse(source)))
    except (SyntaxError, ValueError, RecursionError):
        return source
