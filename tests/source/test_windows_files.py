"""Windows' branch of packing and unpacking, taken on Linux. Under Wine there is no git."""

import io
import tarfile

import pytest

from allwheel._errors import TooLargeError
from allwheel._model.settings import SourceLimits
from allwheel._source.archive import unpacking
from allwheel._source.archive.unpacking import unpack
from allwheel._source.packing import writing
from allwheel._source.packing.folder import pack
from support.checkouts import git
from support.projects import write_files

FILES = {
    "setup.py": b"import setuptools\r\n",
    "tools/configure": b"#!/bin/sh\necho\n",
    "tools/no shebang": b"echo\n",
    "tools/sourced.sh": b"A=1\n",
    "tools/installer.sh": b"#!/bin/sh\n\0\r\n",
    "src/lib.rs": b"#![allow(unused)]\r\n",
}
PROGRAMS = ("tools/configure", "tools/no shebang", "tools/installer.sh")


def test_a_checkout_on_windows_is_packed_as_on_linux(tmp_path, monkeypatch):
    folder = write_files(tmp_path / "project", FILES)
    for name in PROGRAMS:
        (folder / name).chmod(0o755)
    (folder / "link.sh").symlink_to("tools/sourced.sh")
    git(folder, "init")
    git(folder, "add", ".")
    pack(folder, tmp_path / "linux.tar.gz", modified=1)

    (folder / "link.sh").unlink()
    (folder / "link.sh").write_text("tools/sourced.sh")
    for name in ("tools/configure", "tools/sourced.sh"):
        (folder / name).write_bytes(FILES[name].replace(b"\n", b"\r\n"))
    for name in PROGRAMS:
        (folder / name).chmod(0o644)
    monkeypatch.setattr(writing, "ON_WINDOWS", True)
    pack(folder, tmp_path / "windows.tar.gz", modified=1)
    assert (tmp_path / "windows.tar.gz").read_bytes() == (tmp_path / "linux.tar.gz").read_bytes()


def test_what_windows_cannot_hold_is_not_unpacked_there(tmp_path, monkeypatch):
    kept = ["auxiliary.c", "conf/é .h", "setup.py"]
    names = [*kept, "sub\\file", "C:file", "src/aux.c", "NUL", "what?", "dot./file"]
    with tarfile.open(tmp_path / "source.tar", "w") as tar:
        for name in names:
            tar.addfile(tarfile.TarInfo(f"./top/{name}"), io.BytesIO())
        link = tarfile.TarInfo("top/link")
        link.type, link.linkname = tarfile.SYMTYPE, "setup.py"
        tar.addfile(link)
    monkeypatch.setattr(unpacking, "ON_WINDOWS", True)
    root = unpack(tmp_path / "source.tar", tmp_path / "unpacked")
    assert (
        sorted(str(path.relative_to(root)) for path in root.rglob("*") if not path.is_dir()) == kept
    )
    with pytest.raises(TooLargeError):
        unpack(tmp_path / "source.tar", tmp_path / "again", SourceLimits(files=5))
