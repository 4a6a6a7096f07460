"""Packs a project's folder as an archive, without what earlier builds and tools left in it."""

import gzip
import io
import os
import re
import shutil
import subprocess
import tarfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from allwheel._errors import InputError
from allwheel._source.scm import stand_in_files

# setuptools would take the binaries in these as up to date, whatever flags made them.
STALE_BUILD_FOLDER = r"build/(temp|lib|bdist)\.(linux|macosx|win)[^/]*"

_TOOL_FOLDERS = {".git", ".hg", ".svn", ".tox", ".nox", ".eggs", "__pycache__", "node_modules"}
_MARKS_OF_A_PRODUCT = ("pyvenv.cfg", "conda-meta", "CACHEDIR.TAG", "CMakeCache.txt", "meson-private")
_STALE = re.compile(rf"^(dist|wheelhouse)$|(^|/){STALE_BUILD_FOLDER}$|\.(cpython-[^/]*|abi3)\.so$")
_BINARY = re.compile(r"\.(o|a|so(\.\d+)*)$")


def as_archive(source: str, scratch: Path) -> Path:
    """`source` itself if it is a file; if it is a folder, its archive in `scratch`."""
    path = Path(source)
    if path.is_dir():
        archive = scratch / f"{path.resolve().name or 'source'}.tar.gz"
        pack(path, archive)
        return archive
    if not path.is_file():
        raise InputError(f"There is no file or folder {source!r}. Give a project's folder, .tar.gz or .zip.")
    return path.resolve()


def pack(folder: Path, archive: Path, *, modified: int | None = None) -> None:
    """Writes a .tar.gz whose bytes depend only on the files' names, contents, run bits and times.

    `modified` replaces those times.
    """
    folder = folder.resolve()
    ignored = set(_git(folder, "ls-files", "-z", "--others", "--ignored", "--exclude-standard").split("\0"))
    anonymous = partial(_anonymous, modified=modified)
    try:
        paths = [path for path in _contents(folder, folder, ignored) if path != archive.resolve()]
        projects = sorted({path.parent for path in paths if path.name in ("pyproject.toml", "setup.py")})
        written = {each / name: data for each in projects for name, data in stand_in_files(each, _tracked).items()}
        with (
            archive.open("wb") as file,
            gzip.GzipFile("", "wb", 1, file, mtime=0) as compressed,
            tarfile.open(fileobj=compressed, mode="w") as tar,
        ):
            for path in paths:
                if path not in written:
                    tar.add(path, f"source/{path.relative_to(folder)}", recursive=False, filter=anonymous)
            for path, data in written.items():
                member = tarfile.TarInfo(f"source/{path.relative_to(folder)}")
                member.size = len(data)
                tar.addfile(anonymous(member), io.BytesIO(data))
    except PermissionError as error:
        raise InputError(f"Cannot read {error.filename}. Change its permissions or remove it.") from None


def _contents(folder: Path, root: Path, ignored_by_git: set[str]) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        name = str(path.relative_to(root))
        if path.name in _TOOL_FOLDERS or _STALE.search(name) or (name in ignored_by_git and _BINARY.search(name)):
            continue
        if any(os.path.lexists(path / mark) for mark in _MARKS_OF_A_PRODUCT):
            continue
        if path.is_symlink() or path.is_file():
            yield path
        elif path.is_dir():
            yield path
            yield from _contents(path, root, ignored_by_git)


def _tracked(folder: Path) -> list[str]:
    return [name for name in _git(folder, "ls-files", "-z", "--recurse-submodules").split("\0") if name]


def _anonymous(member: tarfile.TarInfo, modified: int | None) -> tarfile.TarInfo:
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    member.mode = 0o755 if member.mode & 0o111 else 0o644
    member.mtime = 0 if member.isdir() else int(member.mtime if modified is None else modified)
    return member


def _git(folder: Path, *arguments: str) -> str:
    """What git prints, or nothing outside a checkout."""
    if not shutil.which("git"):
        return ""
    done = subprocess.run(["git", *arguments], cwd=folder, capture_output=True, check=False)
    return os.fsdecode(done.stdout) if done.returncode == 0 else ""
