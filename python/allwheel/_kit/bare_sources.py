"""Finds the modules that C, C++ and CUDA files with no packaging define. None of them is run.

Such sources come as a whole folder, or as single files that take along the headers they include.
"""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from allwheel._csrc import SOURCE_SUFFIXES
from allwheel._errors import InputError
from allwheel._kit.project_files import Setup
from allwheel._text import read_text, text_of

_HEADER_SUFFIXES = (".h", ".hh", ".hpp", ".hxx", ".cuh")
_LARGEST_SOURCE = 64 * 2**20
# Comments and strings are matched only to pass over them. Every branch matches once it has begun,
# so that one that is never closed cannot make the search quadratic.
_TOKENS = re.compile(
    r"""//[^\n]* | /\*.*?(?:\*/|\Z)
    | \#[ \t]*include[ \t]*"(?P<included>[^"\n]*)"?
    | "(?:[^"\\\n]|\\\r\n|\\.)*+"? | '(?:[^'\\\n]|\\.)'
    | \bPYBIND11_MODULE\s*+\(\s*+(?P<pybind11>\w+)
    | \bPyInit_(?P<plain>\w++)(?=\s*+\(\s*+(?:void)?\s*+\)\s*+\{)""",
    re.ASCII | re.DOTALL | re.VERBOSE,
)
_NUMPY_HEADER = re.compile(r'^[ \t]*#[ \t]*include[ \t]*[<"]allwheel/numpy\.h', re.MULTILINE)


@dataclass(frozen=True)
class Gathered:
    """The files of one module, and how to build it."""

    module: str
    files: Mapping[str, Path]
    """By path in the project."""
    setup: Setup


def sources_in(folder: Path, suffixes: tuple[str, ...] = SOURCE_SUFFIXES) -> list[Path]:
    """The folder's source files, relative to it, without hidden files and folders."""
    paths = (path.relative_to(folder) for path in folder.rglob("*") if path.suffix in suffixes)
    return sorted(
        path for path in paths if (folder / path).is_file() and "/." not in f"/{path.as_posix()}"
    )


def packaging_for(folder: Path, name: str, version: str) -> dict[str, str]:
    """The files that make a folder of bare sources a project: the text of each, by its name."""
    code = sources_in(folder, (*SOURCE_SUFFIXES, *_HEADER_SUFFIXES))
    include_dirs = [each for each in (".", "include", "src") if (folder / each).is_dir()]
    dependencies = _dependencies(folder / path for path in code)
    files = Setup(_modules(folder, include_dirs), include_dirs, dependencies).files(name, version)
    for file_name in files:
        if os.path.lexists(folder / file_name):
            raise InputError(
                f"The source's {file_name} is a folder or a broken link. Remove it and try again."
            )
    return files


def gather(given: Sequence[Path], home: Path | None = None) -> Gathered:
    """One module's sources, with their headers. Those below `home` keep their place in it."""
    for path in given:
        if not path.is_file() or path.suffix not in SOURCE_SUFFIXES:
            raise InputError(
                f"{str(path)!r} is not a source file ({', '.join(SOURCE_SUFFIXES)}). Give one."
            )
    sources = [path.resolve() for path in given]
    modules = [module for source in sources for module in _scan(source)[0]]
    if len(set(modules)) != 1:
        found = f"the modules {', '.join(modules)}" if modules else "no Python module"
        raise InputError(
            f"{given[0].name} defines {found}. It needs one PYBIND11_MODULE(name, m) {{ ... }}; "
            "'allwheel init' writes an example."
        )
    files = _with_headers(sources)
    root = Path(os.path.commonpath([file.parent for file in files]))
    if home and root.is_relative_to(home):
        root = home
    places = {file: file.relative_to(root).as_posix() for file in sorted(files)}
    setup = Setup(
        {modules[0]: [places[each] for each in sources]}, ["include"], _dependencies(files)
    )
    return Gathered(modules[0], {place: file for file, place in places.items()}, setup)


def _scan(path: Path) -> tuple[list[str], list[str]]:
    """The modules that a file defines, and what it includes in quotes, in every branch of #if."""
    modules, included = [], []
    for token in _TOKENS.finditer(read_text(path, _LARGEST_SOURCE)):
        if module := token["pybind11"] or token["plain"]:
            modules.append(module)
        elif token["included"]:
            included.append(token["included"])
    return modules, included


def _modules(folder: Path, include_dirs: list[str]) -> dict[str, list[str]]:
    """Each module's sources: the file that defines it, and every file that defines none."""
    sources = sources_in(folder)
    defining: dict[str, Path] = {}
    included: set[Path] = set()
    for source in sources:
        modules, names = _scan(folder / source)
        for module in modules:
            if defining.setdefault(module, source) != source:
                raise InputError(
                    f"Both {str(defining[module])!r} and {str(source)!r} define the module"
                    f" {module!r}. Remove or rename one."
                )
        for base in (str(source.parent), *include_dirs):
            included.update(Path(os.path.normpath(Path(base, name))) for name in names)
    if not defining:
        raise InputError(
            "No source file defines a Python module. "
            "Add PYBIND11_MODULE(name, m) { ... } to one; 'allwheel init' writes an example."
        )
    # A source that another includes would be defined twice if it were also compiled.
    shared = sorted(set(sources).difference(included, defining.values()))
    return {
        module: [path.as_posix() for path in (source, *shared)]
        for module, source in defining.items()
    }


def _with_headers(sources: Sequence[Path]) -> set[Path]:
    """The sources, and all that they include in quotes by a relative path."""
    files, unread = set(sources), list(sources)
    while unread:
        file = unread.pop()
        for name in _scan(file)[1]:
            if Path(name).is_absolute() or name.startswith("allwheel/"):
                continue
            header = Path(os.path.normpath(file.parent / name))
            if header not in files and os.path.isfile(file.parent / name):  # noqa: PTH113
                files.add(header)
                unread.append(header)
    return files


def _dependencies(files: Iterable[Path]) -> list[str]:
    """What these sources and headers need at run time: NumPy, for the kit's numpy.h."""
    return ["numpy"] if any(_NUMPY_HEADER.search(text_of(path)) for path in files) else []
