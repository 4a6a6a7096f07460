"""The project that `allwheel init` writes, and its copy of the kit's headers."""

import hashlib
import keyword
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from allwheel._errors import InputError
from allwheel._kit.bare_sources import gather
from allwheel._kit.project_files import (
    CHECKSUMS,
    HEADERS,
    TEMPLATES,
    Setup,
    header_copy,
    with_newlines,
)
from allwheel._text import text_of

WORKFLOW = ".github/workflows/wheels.yml"
_OTHER_SYSTEMS = b", ubuntu-24.04-arm, macos-latest, windows-latest"


@contextmanager
def _reporting_disk_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot use {error.filename}: {error.strerror}. Choose another folder."
        ) from None


@_reporting_disk_errors()
def write_starter(folder: Path, name: str, *, cuda: bool = False) -> Setup:
    """Writes a project around an example module. Nothing is overwritten."""
    module = name.replace("-", "_")
    is_name = re.fullmatch(r"[A-Za-z](\w{0,98}[A-Za-z0-9])?", module, re.ASCII)
    if not is_name or keyword.iskeyword(module):
        raise InputError(
            f"{name!r} cannot name a module."
            " Give --name a letter, then letters, digits and underscores."
        )
    if module in sys.stdlib_module_names:
        raise InputError(
            f"Python's own module {module!r} would hide yours. Choose another with --name."
        )
    kind = "cuda_" if cuda else ""
    sources = {f"{module}.cpp": _template(f"{kind}module.cpp.in", module)}
    sources |= {"kernels.cu": _template("kernels.cu.in", module)} if cuda else {}
    setup = Setup({module: list(sources)}, ["include"], dependencies=["numpy"])
    _write_new(folder, {**sources, **_packaging(module, setup, f"{kind}test.py.in")})
    return setup


@_reporting_disk_errors()
def write_project(folder: Path, name: str | None, sources: Sequence[Path]) -> Setup:
    """Writes a project around the user's sources. Nothing is overwritten.

    `name` is the project's; by default, their module's.
    """
    gathered = gather(sources, folder.resolve())
    copies = {
        place: path.read_bytes()
        for place, path in gathered.files.items()
        if folder.resolve() / place != path
    }
    files = _packaging(name or gathered.module.strip("_"), gathered.setup, "import_test.py.in")
    # MANIFEST.in has no quoting, but it has patterns.
    patterns = (re.sub(r"[^\w./+-]", "?", place, flags=re.ASCII) for place in gathered.files)
    files["MANIFEST.in"] += "".join(f"include {pattern}\n" for pattern in patterns).encode()
    _write_new(folder, {**copies, **files})
    return gathered.setup


@_reporting_disk_errors()
def refresh_headers(folder: Path) -> int:
    """Replaces a project's copy of the kit, unless it was edited. Counts the changed files."""
    copy, ours = folder / HEADERS, header_copy()
    if not (folder / CHECKSUMS).is_file():
        raise InputError(
            f"There is no copy of the kit in {copy}. Give the folder of a project that has one. "
            "For an older project, 'allwheel init NEW_FOLDER --from FILE' writes a new one."
        )
    lines = (line.partition("  ") for line in text_of(folder / CHECKSUMS).splitlines())
    written = {f"{HEADERS}/{name}": digest for digest, _, name in lines}
    there = {
        path.relative_to(folder).as_posix(): with_newlines(path)
        for path in copy.rglob("*")
        if path.is_file()
    }
    # Any other file in that folder is the user's own.
    stale = {name for name in there.keys() & {*ours, *written} if there[name] != ours.get(name)}
    edited = [
        name
        for name in sorted(stale - {CHECKSUMS})
        if hashlib.sha256(there[name]).hexdigest() != written.get(name)
    ]
    if edited:
        raise InputError(
            f"You have edited {', '.join(edited)}. Move those files away, then refresh again."
        )
    for name in stale - ours.keys():
        (folder / name).unlink()
    new = {name: text for name, text in ours.items() if there.get(name) != text}
    _write(folder, new)
    return len({*stale, *new} - {CHECKSUMS})


def _packaging(name: str, setup: Setup, test: str) -> dict[str, bytes]:
    """All files but the sources. `test` names the template of the project's test."""
    (module,) = setup.modules
    workflow, files = _template("wheels.yml.in", module), setup.files(name)
    return {
        "pyproject.toml": files["pyproject.toml"].encode() + _template("pyproject.toml.in", module),
        "setup.py": files["setup.py"].encode(),
        "MANIFEST.in": _template("MANIFEST.in.in", module),
        f"tests/test_{module}.py": _template(test, module),
        WORKFLOW: workflow.replace(_OTHER_SYSTEMS, b"") if setup.has_cuda else workflow,
        **header_copy(),
    }


def _template(name: str, module: str) -> bytes:
    return with_newlines(TEMPLATES / name).replace(b"@NAME@", module.encode())


def _write_new(folder: Path, files: Mapping[str, bytes]) -> None:
    paths = [folder / name for name in files]
    if taken := [str(path) for path in paths if path.is_symlink() or path.exists()]:
        raise InputError(
            f"This would overwrite {', '.join(taken[:5])}. Choose a new or empty folder."
            " To keep a source of your own, name it with --from."
        )
    if blocking := [each for path in paths for each in path.parents if each.is_file()]:
        raise InputError(
            f"The file {blocking[0]} is where a folder is needed. Choose another folder."
        )
    _write(folder, files)


def _write(folder: Path, files: Mapping[str, bytes]) -> None:
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
