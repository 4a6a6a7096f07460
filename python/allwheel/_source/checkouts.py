"""Asks git about the user's folder, without changing it."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

_READ_ONLY = ("--no-optional-locks", "--no-replace-objects", "-c", "core.fsmonitor=false")
_IGNORED = ("ls-files", "--others", "--ignored", "--exclude-standard")


def git(folder: Path, *arguments: str, feed: str = "") -> bytes:
    """Raises CalledProcessError."""
    command = ["git", *_READ_ONLY, *arguments]
    return subprocess.run(command, cwd=folder, input=os.fsencode(feed), capture_output=True, check=True).stdout


def ask_git(folder: Path, *arguments: str) -> str:
    """What git prints, or nothing outside a checkout."""
    try:
        return os.fsdecode(git(folder, *arguments)) if shutil.which("git") else ""
    except subprocess.CalledProcessError:
        return ""


def listed_by_git(folder: Path, *arguments: str) -> list[str]:
    return [name for name in ask_git(folder, *arguments, "-z").split("\0") if name]


def tracked_files(folder: Path) -> list[str]:
    return listed_by_git(folder, "ls-files", "--recurse-submodules")


def ignored_files(folder: Path) -> list[str]:
    """A checkout inside the folder is one name, which ends with a slash."""
    return listed_by_git(folder, *_IGNORED)


def ignored_without_checkout(folder: Path) -> list[str]:
    """What the .gitignore files of a folder name, whether or not it was once tracked."""
    with tempfile.TemporaryDirectory(prefix="allwheel-") as empty:
        ask_git(folder, f"--git-dir={empty}", "init", "--quiet", "--bare", "--template=")
        return listed_by_git(folder, f"--git-dir={empty}", "--work-tree=.", *_IGNORED)


def is_checkout(folder: Path) -> bool:
    """False for a folder that merely lies inside somebody's repository."""
    if os.path.lexists(folder / ".git"):
        return ask_git(folder, "rev-parse", "--is-inside-work-tree").strip() == "true"
    return bool(listed_by_git(folder, "ls-files"))
