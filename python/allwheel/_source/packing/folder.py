"""Packs a project's folder as an archive, with what stands in for its .git."""

import logging
import os
import subprocess
import tempfile
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from allwheel._csrc import SOURCE_SUFFIXES
from allwheel._errors import InputError
from allwheel._kit.bare_sources import gather
from allwheel._kit.project_files import FIRST_VERSION, has_other_headers, header_copy
from allwheel._model.options import check_given
from allwheel._source.config.config_files import read_toml, root_table_is_for, subtable
from allwheel._source.config.scm import stand_in_files
from allwheel._source.packing.checkouts import complaint, tracked_files
from allwheel._source.packing.contents import Contents, Purpose, choose_contents
from allwheel._source.packing.git_history import write_history
from allwheel._source.packing.git_versions import may_ask_git
from allwheel._source.packing.listing import notes_on, refuse_untracked
from allwheel._source.packing.writing import (
    add_bytes,
    add_files,
    anonymous,
    reporting_unreadable_files,
    writing_archive,
)

_LOG = logging.getLogger("allwheel")

Given = Mapping[str, object] | None


@dataclass(frozen=True)
class Packed:
    """A source as an archive."""

    archive: Path
    options: dict[str, Any]
    """The given ones, with the folder's own `include` and `workload`, a path on this machine."""
    contents: Contents | None = None
    """Set if the source was a folder."""


def pack_source(
    source: str,
    scratch: Path,
    given: Given = None,
    say: Callable[[str], object] = _LOG.warning,
    purpose: Purpose = Purpose.LOCAL,
) -> Packed:
    """Packs a folder or a source file into `scratch`. An archive is taken as it is."""
    path, given = Path(source), dict(given or {})
    if path.suffix in SOURCE_SUFFIXES and path.is_file():
        say(
            f"{path.name} is built with no flags of yours."
            " For flags, use 'allwheel init FOLDER --from FILE'."
        )
        return Packed(_pack_source_file(path, scratch, given), given)
    if path.is_dir():
        packed = pack(path, scratch / f"{path.resolve().name or 'source'}.tar.gz", given, purpose)
        assert packed.contents
        refuse_untracked(packed.contents)
        for note in notes_on(packed.contents):
            say(note)
        if has_other_headers(packed.contents.root):
            say(
                "The project's copy of the kit is not this Allwheel's."
                " 'allwheel init --refresh' replaces it."
            )
        return packed
    if not path.is_file():
        raise InputError(
            f"There is no file or folder {source!r}. Give a project's folder, .tar.gz or .zip."
        )
    return Packed(path.resolve(), given)


@reporting_unreadable_files()
def _pack_source_file(source: Path, scratch: Path, given: Mapping[str, Any]) -> Path:
    """Packs one C++ file as a whole project, so that any farm can build it."""
    gathered = gather([source])
    packaging = gathered.setup.files(
        given.get("name") or gathered.module.strip("_"), given.get("version") or FIRST_VERSION
    )
    files = header_copy() | {name: path.read_bytes() for name, path in gathered.files.items()}
    files |= {name: text.encode() for name, text in packaging.items()}
    archive = scratch / f"{gathered.module}.tar.gz"
    with writing_archive(archive) as tar:
        for name, data in files.items():
            add_bytes(tar, f"source/{name}", data)
    return archive


@reporting_unreadable_files()
def pack(
    folder: Path,
    archive: Path,
    given: Given = None,
    purpose: Purpose = Purpose.LOCAL,
    *,
    modified: int | None = None,
) -> Packed:
    """Packs a folder as a .tar.gz.

    Its bytes depend only on the files' names, contents, run bits and times, and on any history.
    `modified` replaces those times.
    """
    folder, options = folder.resolve(), dict[str, Any](given or {})
    package_dir = options.get("package-dir", _table(folder, "tool", "allwheel").get("package-dir"))
    project = Path(os.path.normpath(folder / str(package_dir or "")))
    declared = _declared_options(folder, project)
    if "include" in declared:
        options.setdefault("include", declared["include"])
    # The project's own workload is no source even where the user gives another.
    named = [folder / declared["workload"]] if declared.get("workload") else []
    if named and "workload" not in options:
        options["workload"] = str(folder_in_source(folder, declared["workload"]))
    if options.get("workload"):
        named.append(Path(options["workload"]))
    workloads = _workloads(named, folder, project)

    contents = choose_contents(folder, purpose, options.get("include", ()), workloads)
    contents.packed = paths = [path for path in contents.packed if path != archive.resolve()]
    stand_ins = _stand_ins(paths, project)
    states_version = _table(project, "project").get("version") or project / "PKG-INFO" in stand_ins
    with tempfile.TemporaryDirectory(prefix="allwheel-") as history:
        if not states_version and may_ask_git(project, paths):
            try:
                contents.has_history = _write_histories(contents, project, Path(history))
            except subprocess.CalledProcessError as error:
                # The build may not need it. If it does, the check of its version says so.
                contents.git_fault = complaint(error)
        with writing_archive(archive) as tar:
            files = [path for path in paths if path not in stand_ins]
            add_files(tar, "source", folder, files, modified)
            for path, data in stand_ins.items():
                add_bytes(tar, f"source/{path.relative_to(folder).as_posix()}", data, modified)
            for path in sorted(Path(history).iterdir()) if contents.has_history else ():
                tar.add(path, f"source/{path.name}", filter=anonymous)
    return Packed(archive, options, contents)


def _table(project: Path, *keys: str) -> Mapping[str, Any]:
    """A table of its pyproject.toml, whose faults are for whoever reads the project to report."""
    with suppress(InputError, OSError):
        return subtable(read_toml(project / "pyproject.toml"), *keys)
    return {}


def _declared_options(root: Path, project: Path) -> dict[str, Any]:
    """The options of `[tool.allwheel]` that decide what is packed."""
    at_root, table = (_table(each, "tool", "allwheel") for each in (root, project))
    if at_root and root_table_is_for(project, root, _table(root)):
        table = {**at_root, **table}
    declared = {key: table[key] for key in ("include", "workload") if key in table}
    return check_given(declared, "[tool.allwheel]")


def _workloads(named: list[Path], root: Path, project: Path) -> set[Path]:
    """The paths to keep out of the source: each workload, and the link by which it was named."""
    workloads = set()
    for path in named:
        real = Path(os.path.realpath(path))
        if real.is_relative_to(root) and project.is_relative_to(real):
            raise InputError(
                f"The workload {real.name!r} holds the project itself, and a workload is never"
                " packed as source. Move the benchmark's files to a folder of their own, and name"
                " that."
            )
        workloads |= {real, Path(os.path.realpath(path.parent), path.name)}
    return workloads


def folder_in_source(root: Path, name: str) -> Path:
    """The folder that the option `workload` names within a source."""
    path = Path(os.path.realpath(root / name))
    is_plain = not PurePosixPath(name).is_absolute() and ".." not in PurePosixPath(name).parts
    # Unlike pathlib's, this test takes a name that is too long for no folder.
    if not (is_plain and path.is_relative_to(root.resolve()) and os.path.isdir(path)):  # noqa: PTH112
        raise InputError(
            f"Option 'workload' is {name!r}, which is not a folder within the source. Give a path"
            " relative to its root, without '..'. Files from outside it go with --workload, or as"
            " the upload's file 'workload'."
        )
    return path


def _stand_ins(paths: list[Path], project: Path) -> dict[Path, bytes]:
    """The files that stand in for .git, for the project and for each one that it vendors."""
    files = {}
    folders = {path.parent for path in paths if path.name in ("pyproject.toml", "setup.py")}
    for folder in sorted(folders):
        try:
            for name, data in stand_in_files(folder, tracked_files).items():
                files[folder / name] = data
        except InputError:
            # A vendored project's version matters only if the build asks, and then it says so.
            if folder == project:
                raise
    return files


def _write_histories(contents: Contents, project: Path, scratch: Path) -> bool:
    """Writes the project's history, and the current commit of each checkout inside it."""
    root = contents.root
    inner = [
        path for path in contents.packed if not path.is_symlink() and os.path.lexists(path / ".git")
    ]
    owner = next((each for each in (project, *project.parents) if each in inner), root)

    def write(checkout: Path) -> bool:
        destination = scratch / checkout.relative_to(root) / ".git"
        # A folder that merely lies inside somebody's repository takes no version from it.
        is_checkout = os.path.lexists(checkout / ".git") or bool(tracked_files(checkout))
        return is_checkout and write_history(
            checkout, destination, contents.packed, whole=checkout == owner
        )

    if not write(owner):
        return False
    for checkout in inner:
        if owner in checkout.parents:
            write(checkout)
    return True
