"""Asks git about the user's folder, without changing it."""

import os
import shutil
import subprocess
import sys
import unicodedata
from pathlib import Path

_READ_ONLY = ("--no-optional-locks", "--no-replace-objects", "-c", "core.fsmonitor=false")
# git sets these for its hooks. They would make it answer about another folder.
_OF_A_HOOK = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")


class UnreadableCheckoutError(Exception):
    """A folder is in a checkout, but git is missing or refuses it."""


class Checkout:
    """What git says of the files below a folder. A submodule is one tracked path, and has a Checkout of its own."""

    def __init__(self, folder: Path) -> None:
        tracked = [folder / name for name in _names(git(folder, "ls-files", "-z"))]
        untracked = [
            folder / name
            for name in _names(git(folder, "ls-files", "-z", "--others", "--exclude-standard"))
        ]
        self._tracked, self._untracked = set(map(_key, tracked)), set(map(_key, untracked))
        self._above_tracked, self._above_untracked = _parents(tracked), _parents(untracked)

    def tracks(self, path: Path) -> bool:
        """True for a folder with a tracked file in it, too, but not for a file that has taken such a folder's place."""
        return _key(path) in self._tracked or (
            _key(path) in self._above_tracked and _is_folder(path)
        )

    def is_untracked(self, path: Path) -> bool:
        """True for a file, or another repository, that is neither tracked nor ignored."""
        return _key(path) in self._untracked

    def ignores(self, path: Path) -> bool:
        """True for a folder that holds nothing but ignored files, too."""
        return not (
            self.tracks(path) or self.is_untracked(path) or _key(path) in self._above_untracked
        )


def checkout_of(folder: Path) -> Checkout | None:
    """None outside a repository, and for a folder that the repository around it ignores."""
    if not any(os.path.lexists(each / ".git") for each in (folder, *folder.parents)):
        return None
    if not shutil.which("git"):
        raise UnreadableCheckoutError("git is not installed.")
    try:
        checkout = Checkout(folder)
    except subprocess.CalledProcessError as error:
        said = error.stderr.decode(errors="replace").strip()[-1000:]
        if "not a git repository (or any" in said and not os.path.lexists(folder / ".git"):
            return None
        raise UnreadableCheckoutError(f"git says: {said}") from None
    if checkout.tracks(folder) or os.path.lexists(folder / ".git") or not checkout.ignores(folder):
        return checkout
    return None


def _parents(paths: list[Path]) -> set[str]:
    folders = {path.parent for path in paths}
    return set(map(_key, {*folders, *(parent for folder in folders for parent in folder.parents)}))


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _key(path: Path) -> str:
    """On macOS and Windows, git and the disk may spell one name differently."""
    return (
        str(path) if sys.platform == "linux" else unicodedata.normalize("NFC", str(path)).casefold()
    )


def git(folder: Path, *arguments: str, feed: str = "") -> bytes:
    """Raises CalledProcessError."""
    command = ["git", *_READ_ONLY, *arguments]
    variables = {name: value for name, value in os.environ.items() if name not in _OF_A_HOOK} | {
        "LC_ALL": "C"
    }
    done = subprocess.run(
        command, cwd=folder, env=variables, input=os.fsencode(feed), capture_output=True, check=True
    )
    return done.stdout


def ask_git(folder: Path, *arguments: str) -> str:
    """What git prints, or nothing outside a checkout."""
    try:
        return os.fsdecode(git(folder, *arguments)) if shutil.which("git") else ""
    except subprocess.CalledProcessError:
        return ""


def listed_by_git(folder: Path, *arguments: str) -> list[str]:
    return _names(ask_git(folder, *arguments, "-z"))


def _names(printed: str | bytes) -> list[str]:
    return [name for name in os.fsdecode(printed).split("\0") if name]


def tracked_files(folder: Path) -> list[str]:
    return listed_by_git(folder, "ls-files", "--recurse-submodules")
