"""Real git checkouts, and what is left of one after packing."""

import subprocess

from allwheel._source.archives import unpack
from allwheel._source.packing import as_archive
from support.needs import need
from support.projects import write_files


def git(folder, *arguments):
    return subprocess.run([need("git"), *arguments], cwd=folder, check=True, capture_output=True, text=True).stdout


def commit(folder, files, tag=None):
    write_files(folder, files)
    git(folder, "init")
    git(folder, "add", ".")
    git(folder, "commit", "--allow-empty", "-m", "Change")
    if tag:
        git(folder, "tag", tag)
    return git(folder, "rev-parse", "HEAD").strip()


def packed(folder):
    return unpack(as_archive(str(folder), folder.parent), folder.parent / "unpacked")


def files_in(root):
    return {str(path.relative_to(root)) for path in root.rglob("*") if path.is_symlink() or path.is_file()}
