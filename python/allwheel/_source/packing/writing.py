"""Writes a .tar.gz that says nothing of its maker, and is the same from every system."""

import gzip
import io
import sys
import tarfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath

from allwheel._errors import InputError
from allwheel._source.packing.checkouts import index_entries

ON_WINDOWS = sys.platform == "win32"

_GIT_EXECUTABLE, _GIT_LINK = "100755", "120000"


@contextmanager
def writing_archive(archive: Path) -> Iterator[tarfile.TarFile]:
    with (
        archive.open("wb") as file,
        gzip.GzipFile("", "wb", 1, file, mtime=0) as compressed,
        tarfile.open(fileobj=compressed, mode="w") as tar,
    ):
        yield tar


@contextmanager
def reporting_unreadable_files() -> Iterator[None]:
    try:
        yield
    except PermissionError as error:
        raise InputError(
            f"Cannot read {error.filename}. Change its permissions or remove it."
        ) from None


def add_files(
    tar: tarfile.TarFile, top: str, folder: Path, paths: list[Path], modified: int | None
) -> None:
    """Adds `paths`, which lie in `folder`, below `top`. `modified` replaces their times."""
    tracked = index_entries(folder, "--recurse-submodules") if ON_WINDOWS else {}
    for path in paths:
        name = path.relative_to(folder).as_posix()
        member = tar.gettarinfo(path, f"{top}/{name}")
        text = _as_on_linux(path, member, tracked.get(name, [""])[0]) if ON_WINDOWS else None
        is_unchanged_file = member.isfile() and text is None
        with path.open("rb") if is_unchanged_file else io.BytesIO(text or b"") as content:
            tar.addfile(anonymous(member, modified), content)


def add_bytes(tar: tarfile.TarFile, name: str, data: bytes, modified: int | None = None) -> None:
    member = tarfile.TarInfo(name)
    member.size, member.mtime = len(data), modified or 0
    tar.addfile(member, io.BytesIO(data))


def anonymous(member: tarfile.TarInfo, modified: int | None = 0) -> tarfile.TarInfo:
    """The member with no owner, and with no permission but the run bit."""
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    member.mode = 0o755 if member.mode & 0o111 else 0o644
    member.mtime = 0 if member.isdir() else int(member.mtime if modified is None else modified)
    return member


def _as_on_linux(path: Path, member: tarfile.TarInfo, git_mode: str) -> bytes | None:
    """Gives a Windows file's member the link or run bit that a checkout on Linux would have.

    Returns what to pack in place of a script's contents, whose line ends must change too.
    """
    if member.isfile() and git_mode == _GIT_LINK:
        # Without the right to make links, git writes the target into a file.
        member.type, member.size, member.mode = tarfile.SYMTYPE, 0, 0o755
        member.linkname = path.read_text(encoding="utf-8", errors="replace")
    if member.issym():
        member.linkname = PureWindowsPath(member.linkname).as_posix()
    if not member.isfile():
        return None
    with path.open("rb") as file:
        start = file.read(4)
    is_script = start.startswith((b"#!/", b"#! /"))
    is_program = git_mode == _GIT_EXECUTABLE or is_script or start == b"\x7fELF"
    member.mode = 0o755 if is_program else 0o644
    if not (is_script or path.suffix == ".sh") or b"\0" in (text := path.read_bytes()):
        return None
    text = text.replace(b"\r\n", b"\n")
    member.size = len(text)
    return text
