"""The files that benchmark-command runs in: the user's own folder, or one within the source.

Only a caller on the user's machine reads the option as a path there, and replaces it with a bare
name. Past that point, and in a source's own configuration, it can name nothing but a folder of the
source.
"""

import re
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

from allwheel._errors import InputError
from allwheel._model.settings import SourceLimits
from allwheel._source.archive.unpacking import (
    check_limits,
    check_link,
    only_folder_in,
    unpack_below,
)
from allwheel._source.packing.contents import Contents, Purpose, choose_contents
from allwheel._source.packing.listing import notes_on_left_out
from allwheel._source.packing.writing import add_files, reporting_unreadable_files, writing_archive


def take_workload(
    given: Mapping[str, Any], scratch: Path, limits: SourceLimits, say: Callable[[str], object]
) -> tuple[Path | None, dict[str, Any]]:
    """Packs the user's workload, if any. Returns it, and the options with only its name in them."""
    if not given.get("workload"):
        return None, dict(given)
    path = Path(given["workload"]).resolve()
    if path.is_dir():
        archive = scratch / "workload" / f"{path.name or 'workload'}.tar.gz"
        contents = pack_workload(path, archive, limits, given.get("include", ()))
        for note in notes_on_left_out(contents):
            say(f"In the workload: {note}")
    elif path.is_file():
        archive = path
    else:
        raise InputError(
            f"Option 'workload': there is no folder {given['workload']!r}. Correct the path."
        )
    return archive, {**given, "workload": workload_name(archive.name)}


def workload_name(archive_name: str) -> str:
    """A safe name for the workload's folder."""
    name = archive_name.removesuffix(".tar.gz")
    return re.sub(r"[^\w.-]|^\.", "_", name, flags=re.ASCII) or "workload"


def pack_workload(
    folder: Path, archive: Path, limits: SourceLimits, include: Collection[str] = (".",)
) -> Contents:
    """Packs a folder without its files' times, so that a fresh checkout finds the earlier build."""
    archive.parent.mkdir(parents=True, exist_ok=True)
    with reporting_unreadable_files():
        contents = choose_contents(folder, Purpose.WORKLOAD, include)
        paths = contents.packed
        sizes = {
            str(path.relative_to(folder)): path.lstat().st_size for path in paths if path.is_file()
        }
        if not sizes:
            raise InputError(
                f"The workload {folder.name!r} has no file to pack."
                " Name the folder that has the benchmark."
            )
        check_limits(len(paths), sum(sizes.values()), sizes, limits, "workload")
        for link in filter(Path.is_symlink, paths):
            check_link(link, folder, folder, "workload")
        with writing_archive(archive) as tar:
            add_files(tar, "workload", folder, paths, modified=0)
    return contents


def unpack_workload(archive: Path, destination: Path, limits: SourceLimits) -> Path:
    """Returns its root: the archive's one top folder, or else `destination`."""
    try:
        return unpack_below(
            archive, destination, limits, lambda top: only_folder_in(top) or top, "workload"
        )
    except InputError as error:
        raise type(error)(f"The workload cannot be used. {error}") from None
