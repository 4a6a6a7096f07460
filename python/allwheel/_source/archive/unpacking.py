"""Unpacks a source archive, which may be hostile, and finds the project's root in it.

tarfile's `data` filter cannot do these checks for us. It does not cover zip, it judges a link
before the links that follow it exist, and it lets one leave the root that we find afterwards.
"""

import os
import re
import shutil
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path, PurePosixPath

from allwheel._errors import InputError, TooLargeError
from allwheel._model.settings import SourceLimits
from allwheel._source.archive.formats import Entry, read_entries, reporting_damage
from allwheel._source.archive.sizes import fullest_parts, largest_parts
from allwheel._source.build_files import STALE_BUILD_FOLDER, is_project

ON_WINDOWS = sys.platform == "win32"

_LITTER = re.compile(
    rf"(^|/)(__MACOSX|\.DS_Store|\._[^/]*|Thumbs\.db|desktop\.ini|{STALE_BUILD_FOLDER})(/|$)"
)
# A backslash or a drive would also lead out of the folder.
_NO_NAME_ON_WINDOWS = re.compile(
    r'.*[\x00-\x1f\\:*?"<>|].*|.*[. ]|(con|prn|aux|nul|(com|lpt)[\d¹²³]|con(in|out)\$) *(\..*)?',
    re.I | re.S,
)
_START_OF_1980 = 315619200
_DEFAULT_LIMITS = SourceLimits()


def unpack(
    archive: Path, destination: Path, limits: SourceLimits = _DEFAULT_LIMITS, package_dir: str = ""
) -> Path:
    """Unpacks into `destination` and returns the source's root, below any enclosing folders."""
    return unpack_below(
        archive, destination, limits, lambda folder: _find_root(folder, package_dir), "source"
    )


def unpack_below(
    archive: Path,
    destination: Path,
    limits: SourceLimits,
    find_root: Callable[[Path], Path],
    subject: str,
) -> Path:
    """Unpacks, and returns what `find_root` finds. Errors call the contents `subject`."""
    destination.mkdir(parents=True, exist_ok=True)
    destination = destination.resolve()
    try:
        with reporting_damage():
            links = _write_entries(read_entries(archive), destination, limits, subject)
        # Links come last, so that nothing is ever written through one.
        for path, target in links.items():
            if not links.keys().isdisjoint(path.parents):
                name = str(path.relative_to(destination))
                raise InputError(
                    f"The link {name!r} lies below another link. Replace it with a copy."
                )
            path.parent.mkdir(parents=True, exist_ok=True)
            path.symlink_to(target)
    except (FileExistsError, IsADirectoryError, NotADirectoryError, FileNotFoundError) as error:
        name = Path(error.filename2 or error.filename).name
        raise InputError(
            f"The archive's entries contradict each other at {name!r}. Pack it again."
        ) from None

    root = find_root(destination)
    for path in links:
        check_link(path, root, destination, subject)
    return root


def check_link(link: Path, root: Path, named_from: Path, subject: str) -> None:
    """Refuses a link that leaves `root`. The error names it by its path from `named_from`."""
    if link.readlink().is_absolute() or not _stays_inside(link, root):
        name, target = str(link.relative_to(named_from)), str(link.readlink())
        raise InputError(
            f"The link {name!r} points outside the {subject}, to {target!r}."
            " Replace it with a copy."
        )


def _write_entries(
    entries: Iterator[Entry], destination: Path, limits: SourceLimits, subject: str
) -> dict[Path, str]:
    """Writes files and folders, and returns the symbolic links still to be made."""
    links: dict[Path, str] = {}
    sizes: dict[str, int] = {}
    total = 0
    for count, entry in enumerate(entries, start=1):
        # Windows only reads a source's settings, and the farm gets the archive as it is.
        if ON_WINDOWS and (entry.target or not _is_name_on_windows(entry.name)):
            check_limits(count, total := total + entry.size, sizes, limits, subject)
            continue
        path = _place(destination, entry.name)
        original = _place(destination, entry.target) if entry.kind == "hardlink" else None
        size = original.stat().st_size if original else entry.size
        total += size
        if entry.kind != "folder":
            sizes[entry.name] = size
        check_limits(count, total, sizes, limits, subject)
        if _LITTER.search(entry.name):
            continue
        if entry.kind == "special":
            raise InputError(
                f"{entry.name!r} in the archive is a device or a pipe. Remove it and pack again."
            )
        if entry.kind == "symlink":
            if not entry.target or "\0" in entry.target or len(entry.target) > 1000:
                raise InputError(
                    f"The link {entry.name!r} has no valid target. Remove it and pack again."
                )
            links[path] = entry.target
        elif entry.kind == "folder":
            path.mkdir(parents=True, exist_ok=True)
        elif original != path:
            _write_file(entry, path, original)
    return links


def check_limits(
    count: int, total: int, sizes: Mapping[str, int], limits: SourceLimits, subject: str
) -> None:
    """Refuses too many entries or bytes. `sizes` serves to say where they are."""
    advice = "Leave out what the build does not need, or raise"
    if count > limits.files:
        raise TooLargeError(
            f"The {subject} has more than {limits.files:,} files. Up to there, most are in"
            f" {fullest_parts(sizes)}. {advice} ALLWHEEL_MAX_UNPACKED_FILES."
        )
    if total > limits.unpacked_bytes:
        raise TooLargeError(
            f"The {subject} unpacks to more than {limits.unpacked_bytes:,} bytes. Up to there, its"
            f" largest parts are {largest_parts(sizes)}. {advice} ALLWHEEL_MAX_UNPACKED_BYTES."
        )


def _is_name_on_windows(name: str) -> bool:
    return not any(map(_NO_NAME_ON_WINDOWS.fullmatch, PurePosixPath(name).parts))


def _place(destination: Path, name: str) -> Path:
    """Where an entry of this name goes, if it may be written at all."""
    path = PurePosixPath(name)
    if path.is_absolute() or ".." in path.parts:
        raise InputError(
            f"The path {name!r} leaves the archive. Pack it again with relative paths and no '..'."
        )
    encoded = os.fsencode(name)
    if "\0" in name or len(encoded) > 1000 or max(map(len, encoded.split(b"/"))) > 255:
        raise InputError(
            f"The path {name[:60]!r}... is too long or not valid. Rename it and pack again."
        )
    return destination / path


def _write_file(entry: Entry, path: Path, original: Path | None) -> None:
    """Writes a file's entry, or a hard link's as a copy of its `original`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    content = original.open("rb") if original else entry.open()
    assert content is not None
    with content, path.open("wb") as file:
        shutil.copyfileobj(content, file)
    path.chmod(0o755 if entry.mode & 0o111 else 0o644)
    # make and Cython compare times to see whether a generated file is current.
    # A wheel can hold no time before 1980.
    modified = min(max(entry.modified, _START_OF_1980), time.time())
    os.utime(path, (modified, modified))


def _stays_inside(link: Path, root: Path) -> bool:
    # A link that leaves and comes back by the root's name breaks once the root is moved.
    depth = len(link.parent.parts) - len(root.parts)
    for part in PurePosixPath(link.readlink()).parts:
        depth += -1 if part == ".." else 1
        if depth < 0:
            return False
    return Path(os.path.realpath(link)).is_relative_to(root)


def only_folder_in(folder: Path) -> Path | None:
    """The one folder that `folder` holds, if it holds nothing else."""
    match list(folder.iterdir()):
        case [child] if child.is_dir() and not child.is_symlink():
            return child
    return None


def _find_root(folder: Path, package_dir: str) -> Path:
    """Descends through enclosing folders, but not into `package_dir` itself."""
    while child := only_folder_in(folder):
        if is_project(folder / package_dir) and not is_project(child / package_dir):
            break
        folder = child
    return folder
