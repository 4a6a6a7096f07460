"""Packaging files for bare sources: a folder of C, C++ and CUDA files with none. None of its code is run."""

import os
import re
from pathlib import Path

from allwheel._csrc import SOURCE_SUFFIXES
from allwheel._errors import InputError, TooLargeError
from allwheel._source.archive.unpacking import is_project
from allwheel._source.kit_project import Setup, dependencies_of, pyproject_text

_HEADER_SUFFIXES = (".h", ".hh", ".hpp", ".hxx", ".cuh")
_LARGEST_SOURCE = 64 * 2**20
# Every branch matches once it has begun, so that an unclosed comment or string cannot make the search quadratic.
_TOKENS = re.compile(
    r"""//[^\n]* | /\*.*?(?:\*/|\Z)
    | \#[ \t]*include[ \t]*"(?P<included>[^"\n]*)"?
    | "(?:[^"\\\n]|\\.)*+"? | '(?:[^'\\\n]|\\.)'
    | \bPYBIND11_MODULE\s*+\(\s*+(?P<pybind11>\w+)
    | \bPyInit_(?P<plain>\w++)(?=\s*+\(\s*+(?:void)?\s*+\)\s*+\{)""",
    re.ASCII | re.DOTALL | re.VERBOSE,
)


def is_bare(folder: Path) -> bool:
    """False too where a project lies just below: that source needs `package-dir`, not new packaging."""
    if not folder.is_dir() or is_project(folder):
        return False
    if any(is_project(below) for pattern in ("*/", "*/*/") for below in folder.glob(pattern)):
        return False
    return bool(_sources(folder))


def packaging_for(folder: Path, name: str, version: str) -> dict[str, str]:
    """The text of each file to add, by its name."""
    code = _sources(folder, (*SOURCE_SUFFIXES, *_HEADER_SUFFIXES))
    dependencies = dependencies_of(folder / path for path in code)
    include_dirs = [each for each in (".", "include", "src") if (folder / each).is_dir()]
    setup = Setup(_modules(folder, include_dirs), include_dirs, dependencies=dependencies)
    files = {"pyproject.toml": pyproject_text(name, version, setup), "setup.py": setup.text}
    for file_name in files:
        if os.path.lexists(folder / file_name):
            raise InputError(
                f"The source's {file_name} is a folder or a broken link. Remove it and try again."
            )
    return files


def _sources(folder: Path, suffixes: tuple[str, ...] = SOURCE_SUFFIXES) -> list[Path]:
    """Relative to `folder`, without hidden files and folders."""
    paths = (path.relative_to(folder) for path in folder.rglob("*") if path.suffix in suffixes)
    return sorted(
        path
        for path in paths
        if (folder / path).is_file() and not any(part.startswith(".") for part in path.parts)
    )


def _modules(folder: Path, include_dirs: list[str]) -> dict[str, list[str]]:
    """Each module's sources: the file that defines it, and every file that defines none."""
    sources = _sources(folder)
    defining: dict[str, Path] = {}
    included: set[Path] = set()
    for source in sources:
        for token in _TOKENS.finditer(read_source(folder, source)):
            if module := token["pybind11"] or token["plain"]:
                if defining.setdefault(module, source) != source:
                    both = f"{str(defining[module])!r} and {str(source)!r}"
                    raise InputError(
                        f"Both {both} define the module {module!r}. Remove or rename one."
                    )
            elif (token["included"] or "").endswith(SOURCE_SUFFIXES):
                included.update(
                    _normal(Path(base, token["included"]))
                    for base in (str(source.parent), *include_dirs)
                )
    if not defining:
        raise InputError(
            "No source file defines a Python module. "
            "Add PYBIND11_MODULE(name, m) { ... } to one; 'allwheel init' writes an example."
        )
    # A source that another includes would be defined twice if it were also compiled.
    shared = [
        source for source in sources if source not in included and source not in defining.values()
    ]
    return {
        module: [path.as_posix() for path in (source, *shared)]
        for module, source in defining.items()
    }


def modules_in(folder: Path, source: Path) -> list[str]:
    tokens = _TOKENS.finditer(read_source(folder, source))
    return [module for token in tokens if (module := token["pybind11"] or token["plain"])]


def _normal(path: Path) -> Path:
    return Path(os.path.normpath(path))


def read_source(folder: Path, source: Path) -> str:
    if (folder / source).stat().st_size > _LARGEST_SOURCE:
        raise TooLargeError(
            f"{str(source)!r} is larger than {_LARGEST_SOURCE // 2**20} MB. Split it, or add"
            " setup.py."
        )
    text = (folder / source).read_text(encoding="utf-8-sig", errors="replace")
    if "\0" in text[:100]:
        raise InputError(
            f"{str(source)!r} is UTF-16 or binary, which compilers do not read. Save it as UTF-8."
        )
    return text
