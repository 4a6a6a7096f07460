"""Unpacks and packs wheels, and tells whether two builds generated the same Python."""

from __future__ import annotations

import ast
import csv
import io
import re
import shutil
import zipfile
from pathlib import Path, PurePosixPath

Files = dict[str, Path]
"""Where each file of a wheel lies, by its name in the wheel."""

_PATH_OR_DATE = re.compile(
    r"(?<![\w.])/[\w.+@/-]+|\d{4}-\d\d-\d\d|\d\d:\d\d:\d\d(\.\d+)?"
    r"|(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec) +\d\d? +\d{4}"
)


def unpack(wheel: Path, tree: Path) -> Files:
    """Replaces `tree` with the wheel's files."""
    shutil.rmtree(tree, ignore_errors=True)
    files = {}
    with zipfile.ZipFile(wheel) as archive:
        for member in archive.infolist():
            if not member.is_dir():
                path = Path(archive.extract(member, tree))
                path.chmod(0o755 if (member.external_attr >> 16) & 0o111 else 0o644)
                files[str(path.relative_to(tree))] = path
    return files


def files_in(tree: Path) -> Files:
    return {str(path.relative_to(tree)): path for path in tree.rglob("*") if path.is_file()}


def pack(files: Files, wheel: Path) -> None:
    """Writes an uncompressed wheel, for auditwheel or an installer. Its RECORD has no hashes."""
    record = io.StringIO()
    csv.writer(record).writerows((name, "", "") for name in files)
    with zipfile.ZipFile(wheel, "w", strict_timestamps=False) as archive:
        for name, path in files.items():
            if re.fullmatch(r"[^/]+\.dist-info/RECORD", name):
                archive.writestr(name, record.getvalue())
            else:
                archive.write(path, name)


def without_paths_and_dates(text: str) -> str:
    return _PATH_OR_DATE.sub("", text)


def binaries_tied_to(copies: list[Path], binaries: list[str]) -> list[str]:
    """The binaries that a Python file names, if its copies differ in what they do.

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
