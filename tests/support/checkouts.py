"""Real git checkouts, and what is left of one after packing."""

import os
import subprocess
import tempfile
from pathlib import Path

from allwheel._source.archive.unpacking import unpack
from allwheel._source.packing.contents import Purpose
from allwheel._source.packing.folder import pack_source
from support.needs import need
from support.projects import write_files


def git(folder, *arguments):
    return os.fsdecode(
        subprocess.run(
            [need("git"), *arguments], cwd=folder, check=True, capture_output=True
        ).stdout
    )


def commit(folder, files, tag=None):
    write_files(folder, files)
    git(folder, "init")
    git(folder, "add", ".")
    git(folder, "commit", "--allow-empty", "-m", "Change")
    if tag:
        git(folder, "tag", tag)
    return git(folder, "rev-parse", "HEAD").strip()


def packed(folder):
    return unpack(pack_source(str(folder), folder.parent).archive, folder.parent / "unpacked")


def uploaded(folder, given=None, say=print):
    """The names of the files that a farm would get."""
    with tempfile.TemporaryDirectory() as scratch:
        archive = pack_source(str(folder), Path(scratch), given, say, Purpose.UPLOAD).archive
        return files_in(unpack(archive, Path(scratch, "unpacked")))


def files_in(root):
    return {
        str(path.relative_to(root))
        for path in root.rglob("*")
        if path.is_symlink() or path.is_file()
    }
