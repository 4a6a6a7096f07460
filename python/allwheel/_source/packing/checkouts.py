"""Asks git about the user's folder, without changing it."""

import os
import shutil
import subprocess
import sys
import unicodedata
from collections.abc import Iterable
from pathlib import Path

from pydantic import ValidationError

from allwheel._model.origin import Origin

_READ_ONLY = ("--no-optional-locks", "--no-replace-objects", "-c", "core.fsmonitor=false")
# git sets these for its hooks. They would make it answer about another folder.
_OF_A_HOOK = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")


class UnreadableCheckoutError(Exception):
    """A folder is in a checkout, but git is missing or refuses it."""


class Checkout:
    """What git says of the files below a folder.

    A submodule is one tracked path here, and has a Checkout of its own.
    """

    def __init__(self, folder: Path) -> None:
        tracked = [folder / name for name in _names(git(folder, "ls-files", "-z"))]
        untracked = untracked_files(folder)
        self._tracked, self._untracked = set(map(_key, tracked)), set(map(_key, untracked))
        self._above_tracked, self._above_untracked = _parents(tracked), _parents(untracked)

    def tracks(self, path: Path) -> bool:
        """Whether it is a tracked file, or a folder with one in it."""
        # A file may have taken the place of such a folder.
        return _key(path) in self._tracked or (
            _key(path) in self._above_tracked and path.is_dir() and not path.is_symlink()
        )

    def is_untracked(self, path: Path) -> bool:
        """Whether it is a file, or another repository, that is neither tracked nor ignored."""
        return _key(path) in self._untracked

    def ignores(self, path: Path) -> bool:
        """Whether it is an ignored file, or a folder that holds nothing else."""
        return not (
            self.tracks(path) or self.is_untracked(path) or _key(path) in self._above_untracked
        )


def checkout_of(folder: Path) -> Checkout | None:
    """The folder's checkout. None outside a repository, or if that ignores the whole folder."""
    if not any(os.path.lexists(each / ".git") for each in (folder, *folder.parents)):
        return None
    if not shutil.which("git"):
        raise UnreadableCheckoutError("git is not installed.")
    try:
        checkout = Checkout(folder)
    except subprocess.CalledProcessError as error:
        said = complaint(error)
        if "not a git repository (or any" in said and not os.path.lexists(folder / ".git"):
            return None
        raise UnreadableCheckoutError(said) from None
    if os.path.lexists(folder / ".git") or not checkout.ignores(folder):
        return checkout
    return None


def complaint(error: subprocess.CalledProcessError) -> str:
    """The end of what a failed git command said."""
    return f"git says: {error.stderr.decode(errors='replace').strip()[-1000:]}"


def _parents(paths: list[Path]) -> set[str]:
    folders = {path.parent for path in paths}
    return set(map(_key, {*folders, *(parent for folder in folders for parent in folder.parents)}))


def _key(path: Path) -> str:
    """A path in the form to compare. On macOS and Windows, git and the disk spell it their ways."""
    if sys.platform == "linux":
        return str(path)
    return unicodedata.normalize("NFC", str(path)).casefold()


def git(folder: Path, *arguments: str, feed: str = "") -> bytes:
    """What a git command prints. Raises CalledProcessError."""
    command = ["git", *_READ_ONLY, *arguments]
    variables = {name: value for name, value in os.environ.items() if name not in _OF_A_HOOK}
    variables["LC_ALL"] = "C"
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


def index_entries(folder: Path, *flags: str) -> dict[str, list[str]]:
    """The mode and the object id of each tracked file, by name."""
    lines = (line.partition("\t") for line in listed_by_git(folder, "ls-files", "--stage", *flags))
    return {name: facts.split()[:2] for facts, _, name in lines}


def untracked_files(folder: Path) -> list[Path]:
    """Those that git neither tracks nor ignores. Raises CalledProcessError."""
    printed = git(folder, "ls-files", "-z", "--others", "--exclude-standard")
    return [folder / name for name in _names(printed)]


def tracked_files(folder: Path) -> list[str]:
    return listed_by_git(folder, "ls-files", "--recurse-submodules")


def origin_of(folder: Path, files: Iterable[Path]) -> Origin | None:
    """What git says of a folder's packed files. None unless it tracks some, and has a commit."""
    if not (tracked := {_key(folder / name) for name in tracked_files(folder)}):
        return None
    tags = ask_git(folder, "tag", "--points-at", "HEAD", "--no-column", "--sort=-v:refname")
    try:
        changes = git(folder, "status", "--porcelain", "--untracked-files=no", ".")
        return Origin(
            repository=ask_git(folder, "config", "remote.origin.url").strip(),
            commit=ask_git(folder, "rev-parse", "HEAD").strip(),
            tag=tags.partition("\n")[0] or None,
            modified=bool(changes) or any(_key(each) not in tracked for each in files),
        )
    except (subprocess.CalledProcessError, ValidationError):
        return None
