"""Packs a project's folder as an archive, with what stands in for its .git."""

import gzip
import io
import logging
import os
import subprocess
import tarfile
import tempfile
import tomllib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

from allwheel._csrc import SOURCE_SUFFIXES
from allwheel._errors import InputError
from allwheel._model.options import check_given
from allwheel._source.archive import windows_files
from allwheel._source.build_files import text_of
from allwheel._source.config.scm import stand_in_files
from allwheel._source.gathering import gather
from allwheel._source.kit_project import (
    FIRST_VERSION,
    has_other_headers,
    header_copy,
    pyproject_text,
)
from allwheel._source.packing.checkouts import tracked_files
from allwheel._source.packing.contents import Contents, Purpose, choose_contents
from allwheel._source.packing.git_history import write_history
from allwheel._source.packing.git_versions import may_ask_git
from allwheel._source.packing.listing import notes_on, refuse_untracked
from allwheel._source.project import root_table_is_for

_LOG = logging.getLogger("allwheel")

Given = Mapping[str, object] | None


@dataclass(frozen=True)
class Packed:
    """A source as an archive."""

    archive: Path
    options: dict[str, Any]
    """The given ones, with the folder's own `include` and `workload`. The workload is a path on this machine."""
    contents: Contents | None = None
    """Set if the source was a folder."""


def pack_source(
    source: str,
    scratch: Path,
    given: Given = None,
    say: Callable[[str], object] = _LOG.warning,
    purpose: Purpose = Purpose.LOCAL,
) -> Packed:
    """An archive is taken as it is. A folder or a source file is packed into `scratch`."""
    path, given = Path(source), dict(given or {})
    if path.suffix in SOURCE_SUFFIXES and path.is_file():
        say(
            f"{path.name} is built with no flags of yours. For flags, use 'allwheel init FOLDER"
            " --from FILE'."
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
                "The project's copy of the kit is not this Allwheel's. 'allwheel init --refresh'"
                " replaces it."
            )
        return packed
    if not path.is_file():
        raise InputError(
            f"There is no file or folder {source!r}. Give a project's folder, .tar.gz or .zip."
        )
    return Packed(path.resolve(), given)


def _pack_source_file(source: Path, scratch: Path, given: Mapping[str, object]) -> Path:
    """As a whole project, so that any farm can build it."""
    with reporting_refusals():
        gathered = gather([source])
        files = {
            **header_copy(),
            **{name: path.read_bytes() for name, path in gathered.files.items()},
        }
    (module,) = gathered.setup.modules
    project, version = (
        str(given.get("name") or module.strip("_")),
        str(given.get("version") or FIRST_VERSION),
    )
    pyproject = pyproject_text(project, version, gathered.setup)
    files |= {"pyproject.toml": pyproject.encode(), "setup.py": gathered.setup.text.encode()}
    archive = scratch / f"{module}.tar.gz"
    with writing_archive(archive) as tar:
        for name, data in files.items():
            _add_bytes(tar, f"source/{name}", data, None)
    return archive


def _add_bytes(tar: tarfile.TarFile, name: str, data: bytes, modified: int | None) -> None:
    member = tarfile.TarInfo(name)
    member.size = len(data)
    tar.addfile(anonymous_member(member, modified), io.BytesIO(data))


def pack(
    folder: Path,
    archive: Path,
    given: Given = None,
    purpose: Purpose = Purpose.LOCAL,
    *,
    modified: int | None = None,
) -> Packed:
    """Writes a .tar.gz whose bytes depend only on the files' names, contents, run bits and times, and on any history.

    `modified` replaces those times.
    """
    folder, options = folder.resolve(), dict[str, Any](given or {})
    with reporting_refusals(), tempfile.TemporaryDirectory(prefix="allwheel-") as scratch:
        package_dir = options.get(
            "package-dir", _setting(folder, "tool", "allwheel", "package-dir")
        )
        project = Path(os.path.normpath(folder / str(package_dir or "")))
        declared = _declared_options(folder, project)
        if declared.get("workload") and "workload" not in options:
            options["workload"] = str(folder_in_source(folder, declared["workload"]))
        if "include" in declared:
            options.setdefault("include", declared["include"])
        # The project's own workload is no source even where the user gives another.
        named = [folder / declared["workload"]] if declared.get("workload") else []
        named += [Path(options["workload"])] if options.get("workload") else []
        contents = choose_contents(
            folder, purpose, options.get("include", ()), _workloads(named, folder, project)
        )
        contents.packed = paths = [path for path in contents.packed if path != archive.resolve()]
        written = _stand_ins(paths, project)
        states_version = _setting(project, "project", "version") or project / "PKG-INFO" in written
        if not states_version and may_ask_git(project, paths):
            try:
                contents.has_history = _write_histories(contents, project, Path(scratch))
            except subprocess.CalledProcessError as error:
                # The build may not need it. If it does, the check of its version says so.
                contents.git_fault = (
                    f"git says: {error.stderr.decode(errors='replace').strip()[-1000:]}"
                )
        with writing_archive(archive) as tar:
            add_files(
                tar, "source", folder, [path for path in paths if path not in written], modified
            )
            for path, data in written.items():
                _add_bytes(tar, f"source/{path.relative_to(folder).as_posix()}", data, modified)
            for path in sorted(Path(scratch).iterdir()) if contents.has_history else ():
                tar.add(path, f"source/{path.name}", filter=partial(anonymous_member, modified=0))
    return Packed(archive, options, contents)


def _declared_options(root: Path, project: Path) -> dict[str, Any]:
    """The options of `[tool.allwheel]` that decide what is packed."""
    declared = {}
    for key in ("include", "workload"):
        value, at_root = (_setting(each, "tool", "allwheel", key) for each in (project, root))
        if (
            value is None
            and at_root is not None
            and root_table_is_for(project, root, _setting(root))
        ):
            value = at_root
        if value is not None:
            declared[key] = value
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


def add_files(
    tar: tarfile.TarFile, top: str, folder: Path, paths: list[Path], modified: int | None
) -> None:
    as_on_linux = windows_files.AsOnLinux(folder) if windows_files.ON_WINDOWS else None
    for path in paths:
        member = tar.gettarinfo(path, f"{top}/{path.relative_to(folder).as_posix()}")
        text = as_on_linux.restore(path, member) if as_on_linux else None
        with (
            path.open("rb") if member.isfile() and text is None else io.BytesIO(text or b"")
        ) as content:
            tar.addfile(anonymous_member(member, modified), content)


@contextmanager
def writing_archive(archive: Path) -> Iterator[tarfile.TarFile]:
    with (
        archive.open("wb") as file,
        gzip.GzipFile("", "wb", 1, file, mtime=0) as compressed,
        tarfile.open(fileobj=compressed, mode="w") as tar,
    ):
        yield tar


@contextmanager
def reporting_refusals() -> Iterator[None]:
    try:
        yield
    except PermissionError as error:
        raise InputError(
            f"Cannot read {error.filename}. Change its permissions or remove it."
        ) from None


def _setting(project: Path, *keys: str) -> Any:
    """From its pyproject.toml, whose faults are for whoever reads the project to report."""
    with suppress(ValueError, KeyError, TypeError, RecursionError):
        value: Any = tomllib.loads(text_of(project / "pyproject.toml"))
        for key in keys:
            value = value[key]
        return value
    return None


def _stand_ins(paths: list[Path], project: Path) -> dict[Path, bytes]:
    written: dict[Path, bytes] = {}
    for each in sorted(
        {path.parent for path in paths if path.name in ("pyproject.toml", "setup.py")}
    ):
        # A vendored project's version matters only if the build asks for it, and then the build says so.
        with suppress(*([] if each == project else [InputError])):
            written |= {
                each / name: data for name, data in stand_in_files(each, tracked_files).items()
            }
    return written


def _write_histories(contents: Contents, project: Path, scratch: Path) -> bool:
    """For the project's checkout, and the current commit of each one inside it, such as a submodule."""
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


def anonymous_member(member: tarfile.TarInfo, modified: int | None) -> tarfile.TarInfo:
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    member.mode = 0o755 if member.mode & 0o111 else 0o644
    member.mtime = 0 if member.isdir() else int(member.mtime if modified is None else modified)
    return member
