"""Readies an unpacked source for its build, and says what its state means for the wheel."""

import codecs
import os
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import parse_wheel_filename

from allwheel._driver.protocol import Finding, listed
from allwheel._errors import BuildError
from allwheel._source.packing.built_extensions import is_extension, module_of, stale_extensions
from allwheel._source.packing.git_versions import may_ask_git
from allwheel._source.project import Project
from allwheel._text import text_of

_GIVE_HISTORY = (
    "Build from a git checkout that has its tags, "
    "or from the archive that 'python -m build --sdist' makes."
)


@dataclass(frozen=True)
class SourceState:
    """What an unpacked source holds or lacks that could make its wheel wrong."""

    stale: list[str]
    """The built extensions that were removed."""
    prebuilt: list[str]
    """The built extensions that stay, since the source cannot make them."""
    empty_submodules: list[str]
    asks_git: bool
    """Whether the project may take its version from git."""
    has_git: bool

    @property
    def notes(self) -> Iterator[str]:
        if self.stale:
            yield f"Left out, since the source can build them again: {listed(self.stale)}."
        if self.empty_submodules:
            yield (
                f"These git submodules are empty: {listed(self.empty_submodules)}. "
                "If the build needs them, run 'git submodule update --init --recursive' "
                "in a checkout and build that."
            )

    @contextmanager
    def explaining_failure(self) -> Iterator[None]:
        """Adds the notes to the cause of a build that fails in the block."""
        try:
            yield
        except BuildError as error:
            if error.stage in ("prepare", "compile"):
                error.cause += "".join(f"\n{note}" for note in self.notes)
            raise

    def findings(self, wheel: Path, environment: str) -> Iterator[Finding]:
        """What this means for the built wheel. The option `environment` may set its version."""
        with zipfile.ZipFile(wheel) as archive:
            names = {Path(name).name for name in archive.namelist() if name.endswith(".so")}
        yield from self._check_version(wheel, environment)
        modules = set(map(module_of, names))
        for path in (path for path in self.stale if module_of(path) not in modules):
            message = (
                f"The source had {path}, left out as an earlier build's, but this build made no"
                " such module. To ship a prebuilt file, give its full name on an 'include' line of"
                " MANIFEST.in."
            )
            yield Finding("module-lost", path, message)
        for path in (path for path in self.prebuilt if Path(path).name in names):
            message = (
                f"The source has the prebuilt {path}, and the wheel has a file of that name. "
                "If an earlier build left it, remove it and build again."
            )
            yield Finding("prebuilt-module", path, message)

    def _check_version(self, wheel: Path, environment: str) -> Iterator[Finding]:
        version = parse_wheel_filename(wheel.name)[1]
        if not self.asks_git or str(version) in environment:
            return
        is_placeholder = not any(version.release)
        cause = "The project seems to ask git for its version, and the source has no git history."
        if self.has_git and is_placeholder:
            advice = "Check that the checkout has its tags, and that the image has git."
            yield Finding(
                "guessed-version",
                "",
                f"The version, {version}, looks like git found no tag. {advice}",
            )
        elif is_placeholder:
            cause += (
                f" It came out as {version}. {_GIVE_HISTORY} To accept it, set --version {version}."
            )
            raise BuildError(cause, stage="assemble")
        elif not self.has_git:
            advice = f"Check that {version} is right, and say so with --version. {_GIVE_HISTORY}"
            yield Finding("guessed-version", "", f"{cause} {advice}")


def ready_source(project: Project) -> SourceState:
    """Cleans the unpacked files, so that an archive builds as a clean folder does."""
    root, package = project.root, Path(os.path.normpath(project.root / project.package_dir))
    for path in (package / "pyproject.toml", package / "setup.cfg"):
        # Build backends refuse a byte order mark.
        if path.is_file() and (data := path.read_bytes()).startswith(codecs.BOM_UTF8):
            path.write_bytes(data.removeprefix(codecs.BOM_UTF8))
    files = [Path(folder, name) for folder, _, names in os.walk(root) for name in names]
    stale = stale_extensions(files)
    for path in stale:
        path.unlink()
    return SourceState(
        stale=sorted(_name(path, root) for path in stale),
        prebuilt=sorted(
            _name(path, root) for path in files if is_extension(path) and path not in stale
        ),
        empty_submodules=sorted(_empty_submodules(files, root)),
        asks_git=not project.version and may_ask_git(package, files),
        has_git=any(
            (folder / ".git").is_dir()
            for folder in (package, *package.parents)
            if folder.is_relative_to(root)
        ),
    )


def _name(path: Path, root: Path) -> str:
    return os.fsencode(path.relative_to(root)).decode(errors="replace")


def _empty_submodules(files: list[Path], root: Path) -> Iterator[str]:
    lists = [path for path in files if path.name == ".gitmodules"]
    filled = {parent for path in files for parent in path.parents} if lists else set()
    for path in lists:
        for name in re.findall(r'^[ \t]*path[ \t]*=[ \t]*"?([^/"\n][^"\n]*)', text_of(path), re.M):
            if (folder := path.parent / name.strip()) not in filled:
                yield _name(folder, root)
