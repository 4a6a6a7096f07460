"""Makes a release's source distribution."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from allwheel._errors import AllwheelError, InputError
from allwheel._release.folder import ReleaseFolder
from allwheel._source.packing.checkouts import (
    ask_git,
    complaint,
    git,
    index_entries,
    listed_by_git,
    tracked_files,
)
from allwheel._source.packing.contents import Contents, Purpose
from allwheel._source.packing.folder import pack_source
from allwheel._source.project import Project

_WITHOUT = "--no-sdist makes a release without one."


def make_sdist(project: Project, given: Mapping[str, Any], folder: ReleaseFolder) -> None:
    """Builds it on this machine, from a copy of the files that `allwheel submit` would send."""
    with tempfile.TemporaryDirectory(prefix="allwheel-") as scratch:
        try:
            packed = pack_source(str(project.root), Path(scratch), given, str, Purpose.UPLOAD)
        except InputError as error:
            raise InputError(
                f"A source distribution takes the files that 'submit' would. {error} {_WITHOUT}",
                code=error.code,
            ) from None

        contents = packed.contents
        assert contents

        def make(output: Path) -> None:
            try:
                root = copy_project(contents, Path(scratch, "copy"))
            except subprocess.CalledProcessError as error:
                raise AllwheelError(
                    f"Cannot copy the git checkout. {complaint(error)} {_WITHOUT}"
                ) from None
            command = [sys.executable, "-P", "-m", "build", "--sdist", f"--outdir={output}"]
            if subprocess.call(command, cwd=root / project.package_dir, stdout=sys.stderr):
                raise AllwheelError(
                    f"The source distribution did not build; its log is above. {_WITHOUT}"
                )

        # The backend runs on this machine, and may read any variable.
        inputs = [project.package_dir, contents.packed, sorted(os.environ.items())]
        folder.step(lambda: inputs, make)


def copy_project(contents: Contents, folder: Path) -> Path:
    """Copies the files into a clone of their checkout in `folder`, and returns their root there.

    Backends ask git for the version and the files. An upload has generated files for that, but
    those would end up in the source distribution.
    """
    root, copy = contents.root, folder
    if tracked_files(root):
        top = Path(ask_git(root, "rev-parse", "--show-toplevel").removesuffix("\n"))
        _clone(top, folder)
        copy = folder / root.relative_to(top)
    copy.mkdir(parents=True, exist_ok=True)
    for path in contents.packed:
        place = copy / path.relative_to(root)
        if path.is_symlink() or path.is_file():
            shutil.copy2(path, place, follow_symlinks=False)
        elif (path / ".git").exists():
            _clone(path, place)
        else:
            place.mkdir()
    return copy


def _clone(checkout: Path, place: Path) -> None:
    """Gives `place` the checkout's history and index, and none of its files."""
    flags = ("--quiet", "--shared", "--no-checkout", "--config=submodule.active=.")
    git(checkout, "clone", *flags, ".", str(place))
    index = os.fsdecode(git(checkout, "ls-files", "--stage", "-z"))
    git(place, "update-index", "-z", "--index-info", feed=index)
    # A file that is left out must not count as a change, which a version would show.
    changed = set(listed_by_git(checkout, "ls-files", "--modified"))
    same = "".join(f"{name}\0" for name in index_entries(checkout) if name not in changed)
    git(place, "update-index", "--assume-unchanged", "-z", "--stdin", feed=same)
