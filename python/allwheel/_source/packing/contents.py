"""Chooses which of a folder's files are packed: for a local build, an upload or a workload."""

import os
import re
from collections.abc import Collection
from dataclasses import dataclass, field
from enum import Enum, auto
from fnmatch import fnmatchcase
from pathlib import Path

from allwheel._errors import InputError
from allwheel._model.origin import Origin
from allwheel._source.build_files import STALE_BUILD_FOLDER, is_script, is_source
from allwheel._source.packing.built_extensions import is_extension, stale_extensions
from allwheel._source.packing.checkouts import (
    Checkout,
    UnreadableCheckoutError,
    checkout_of,
    origin_of,
)
from allwheel._text import text_of

_TOOL_FOLDERS = {".hg", ".svn", ".tox", ".nox", ".eggs", "__pycache__", "node_modules"}
_MARKS_OF_A_TOOL = ("pyvenv.cfg", "conda-meta", "CACHEDIR.TAG")
_MARKS_OF_A_BUILD = ("CMakeCache.txt", "meson-private")
# Our own are the links to one copy's wheels, and a download or a delivery that was cut off.
_PRODUCTS = re.compile(
    r"^(dist|wheelhouse)$"
    rf"|(^|/)({STALE_BUILD_FOLDER}|links-[0-9a-f]{{12}}|\.(download|unfinished)-\w{{8}})$"
)
_COMPILED = re.compile(r"\.(o|a|so(\.\d+)*)$")
# A report, debug symbols or a lock's copy, which may have been left half written.
_OUR_OUTPUT = re.compile(
    r".+\.whl((\.python[\w.]+)?\.report\.json|\.symbols\.tar\.gz|\.intoto\.jsonl)"
    r"|(.+\.allwheel\.\w+|\.?pylock\.(.+-)?allwheel\.toml)(\.part)?"
)
_KEY_NAME = re.compile(r"id_(rsa|dsa|ecdsa|ed25519)(_sk)?|.+\.(key|p12|pfx|ppk)", re.I)
_KEY_TEXT = re.compile("-----BEGIN [A-Z ]*PRIVATE KEY")
_LARGEST_KEY = 2**16
FINISHED = ".allwheel-finished"
"""Where a release keeps files for its reruns, inside OUTPUT-reports."""


class Purpose(Enum):
    """What a folder is packed for."""

    LOCAL = auto()
    """Nothing leaves this machine, so it is taken as pip would, but without earlier builds."""
    UPLOAD = auto()
    """What git tracks or, outside a checkout, all but hidden files and private keys."""
    WORKLOAD = auto()
    """As outside a checkout, since git often ignores the very data that a benchmark reads."""


class Reason(Enum):
    """Why something is left out. The most notable comes first."""

    UNTRACKED = "not tracked by git, which stops an upload"
    KEY = "a private key"
    WORKLOAD = "a workload"
    IGNORED = "ignored by git"
    HIDDEN = "hidden"
    COMPILED = "compiled, and not tracked by git"
    LINK = "ignored by git, and a link that leaves the folder"
    EXTENSION = "a built extension"
    PRODUCT = "made by an earlier build"
    TOOL = "a tool's own folder"


@dataclass
class Contents:
    """What is packed from a folder, and what is left out."""

    root: Path
    packed: list[Path] = field(default_factory=list)
    """Folders too, each before what it holds."""
    left_out: dict[Path, Reason] = field(default_factory=dict)
    """A folder stands for its files if they all have one reason."""
    unmatched: list[str] = field(default_factory=list)
    """The patterns of `include` that name no packed file."""
    has_history: bool = False
    git_fault: str = ""
    """Why git could not tell its files or its history, where packing went on without them."""

    def origin(self) -> Origin | None:
        return origin_of(self.root, filter(_is_file, self.packed))


def choose_contents(
    root: Path, purpose: Purpose, include: Collection[str] = (), workloads: Collection[Path] = ()
) -> Contents:
    """Sorts the files below `root` into packed and left out.

    `include` has patterns of paths from `root`. Nothing in `workloads` is ever packed.
    """
    contents, patterns = Contents(root), [Path(pattern).as_posix() for pattern in include]
    walk = _Walk(root, contents, purpose, patterns, workloads)
    walk.visit(root, walk.checkout_at(root), None)
    if purpose is not Purpose.WORKLOAD:
        stale = stale_extensions(list(filter(_is_file, contents.packed)))
        contents.packed = [path for path in contents.packed if path not in stale]
        contents.left_out |= dict.fromkeys(stale, Reason.EXTENSION)
    names = [path.relative_to(root) for path in contents.packed] if include else []
    contents.unmatched = [
        each for each in patterns if not any(_matches(name, each) for name in names)
    ]
    return contents


@dataclass
class _Walk:
    """One pass over a folder, which fills `contents`."""

    root: Path
    contents: Contents
    purpose: Purpose
    include: list[str]
    workloads: Collection[Path]

    def checkout_at(self, folder: Path) -> Checkout | None:
        try:
            return None if self.purpose is Purpose.WORKLOAD else checkout_of(folder)
        except UnreadableCheckoutError as error:
            if self.purpose is Purpose.UPLOAD:
                raise InputError(
                    f"Nothing was sent: {folder} is in a git checkout, and only git can tell which"
                    f" files it tracks. Make 'git status' work there, or submit an archive. {error}"
                ) from None
            self.contents.git_fault = str(error)
            return None

    def visit(self, folder: Path, checkout: Checkout | None, inherited: Reason | None) -> None:
        """`inherited` is why the folder's files are left out, unless tracked or included."""
        for path in sorted(folder.iterdir()):
            if path.name == ".git":
                self.contents.left_out[path] = Reason.TOOL
            elif path in self.workloads:
                self.contents.left_out[path] = Reason.WORKLOAD
            elif _is_file(path):
                self._visit_file(path, checkout, inherited)
            elif path.is_dir():
                self._visit_folder(path, checkout, inherited)

    def _visit_file(self, path: Path, checkout: Checkout | None, inherited: Reason | None) -> None:
        name = path.relative_to(self.root)
        is_included = any(_matches(name, pattern) for pattern in self.include)
        is_wanted = is_included or (checkout and checkout.tracks(path))
        if not is_wanted and (reason := inherited or self._reason_against_file(path, checkout)):
            self.contents.left_out[path] = reason
        else:
            self.contents.packed.append(path)

    def _visit_folder(
        self, path: Path, checkout: Checkout | None, inherited: Reason | None
    ) -> None:
        packed, left_out = self.contents.packed, self.contents.left_out
        reason = self._kind_of_folder(path) or inherited or self._reason_not_to_send(path, checkout)
        is_tracked = checkout and checkout.tracks(path)
        if reason and not is_tracked and not self._may_include_from(path, reason):
            left_out[path] = reason
            return
        if (is_tracked or not reason) and os.path.lexists(path / ".git"):
            checkout = self.checkout_at(path)
        packed.append(path)
        known = len(left_out)
        self.visit(path, checkout, reason)
        if packed[-1] == path and len(left_out) > known:
            # Nothing in it is packed, so it goes too.
            packed.pop()
            inside = dict(left_out.popitem() for _ in range(len(left_out) - known))
            reasons = set(inside.values())
            left_out |= {path: reasons.pop()} if len(reasons) == 1 and len(inside) > 1 else inside

    def _kind_of_folder(self, path: Path) -> Reason | None:
        if path.name in _TOOL_FOLDERS or _has_mark(path, _MARKS_OF_A_TOOL):
            return Reason.TOOL
        name = path.relative_to(self.root).as_posix()
        # The last marks are those of a release's two folders.
        marks = (*_MARKS_OF_A_BUILD, FINISHED, f"{path}-reports/{FINISHED}")
        if _PRODUCTS.search(name) or _has_mark(path, marks):
            return Reason.PRODUCT
        return None

    def _may_include_from(self, folder: Path, reason: Reason) -> bool:
        """Whether `include` may name a file in a folder that is otherwise left out.

        A pattern must spell out a tool's or a build's folder, so that '*.c' takes nothing from an
        environment.
        """
        name = f"{folder.relative_to(self.root).as_posix()}/"
        if any(f"{pattern}/".startswith(name) for pattern in self.include):
            return True
        starts = (
            "" if pattern == "." else re.split(r"[*?[]", pattern)[0] for pattern in self.include
        )
        return reason not in (Reason.TOOL, Reason.PRODUCT) and any(map(name.startswith, starts))

    def _reason_not_to_send(self, path: Path, checkout: Checkout | None) -> Reason | None:
        if self.purpose is Purpose.LOCAL:
            return None
        if not checkout:
            if path.name.startswith("."):
                return Reason.HIDDEN
            return Reason.KEY if _is_private_key(path) else None
        if checkout.ignores(path):
            return Reason.IGNORED
        return Reason.UNTRACKED if checkout.is_untracked(path) else None

    def _reason_against_file(self, path: Path, checkout: Checkout | None) -> Reason | None:
        if _is_our_output(path):
            return Reason.PRODUCT
        if self.purpose is not Purpose.LOCAL or not checkout:
            return self._reason_not_to_send(path, checkout)
        # make would take an old object file as up to date, and give every level the same code.
        if is_extension(path) or (checkout.ignores(path) and _COMPILED.search(path.name)):
            return Reason.COMPILED
        if checkout.ignores(path) and path.is_symlink():
            target = Path(os.path.realpath(path))
            if path.readlink().is_absolute() or not target.is_relative_to(self.root):
                return Reason.LINK
        return None


def _matches(name: Path, pattern: str) -> bool:
    """Whether the pattern names the path, or a folder above it."""
    candidates = (each.as_posix() for each in (name, *name.parents))
    return any(
        each == pattern or (each != "." and fnmatchcase(each, pattern)) for each in candidates
    )


def _is_file(path: Path) -> bool:
    return path.is_symlink() or path.is_file()


def _has_mark(path: Path, marks: tuple[str, ...]) -> bool:
    return any(os.path.lexists(path / mark) for mark in marks)


def _is_our_output(path: Path) -> bool:
    """Whether Allwheel wrote it. One of our wheels is known by the report beside it."""
    return bool(_OUR_OUTPUT.fullmatch(path.name)) or (
        path.suffix == ".whl" and os.path.lexists(f"{path}.report.json")
    )


def _is_private_key(path: Path) -> bool:
    """Goes by its name or its text. Code that mentions a key's heading is no key."""
    if not path.is_file() or is_source(path) or is_script(path):
        return False
    is_small = not path.is_symlink() and path.stat().st_size <= _LARGEST_KEY
    return bool(_KEY_NAME.fullmatch(path.name) or (is_small and _KEY_TEXT.search(text_of(path))))
