"""From source files to the files of a project: the sources, and the headers that they include."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from allwheel._csrc import SOURCE_SUFFIXES
from allwheel._errors import InputError
from allwheel._source.bare_sources import modules_in, read_source
from allwheel._source.kit_project import Setup, dependencies_of

_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*"([^"\n]+)"', re.M)


@dataclass(frozen=True)
class Gathered:
    files: Mapping[str, Path]
    """By path in the project."""
    setup: Setup


def gather(given: Sequence[Path], home: Path | None = None) -> Gathered:
    """Sources below `home` keep their place in it."""
    for path in given:
        if not path.is_file() or path.suffix not in SOURCE_SUFFIXES:
            raise InputError(
                f"{str(path)!r} is not a source file ({', '.join(SOURCE_SUFFIXES)}). Give one."
            )
    sources = [path.resolve() for path in given]
    modules = [
        module for source in sources for module in modules_in(source.parent, Path(source.name))
    ]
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
        {modules[0]: [places[source] for source in sources]}, ["include"], dependencies_of(files)
    )
    return Gathered({place: file for file, place in places.items()}, setup)


def _with_headers(sources: Sequence[Path]) -> set[Path]:
    """The sources, and what they include in quotes by a relative path. Every branch of an #if counts."""
    files, unread = set(sources), list(sources)
    while unread:
        file = unread.pop()
        for name in _INCLUDE.findall(read_source(file.parent, Path(file.name))):
            if Path(name).is_absolute() or name.startswith("allwheel/"):
                continue
            header = Path(os.path.normpath(file.parent / name))
            if header not in files and os.path.isfile(file.parent / name):  # noqa: PTH113
                files.add(header)
                unread.append(header)
    return files
