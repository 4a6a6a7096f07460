"""What a project's tests need installed.

Only what the project declares is taken: no name is guessed from an import.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from packaging.dependency_groups import resolve_dependency_groups
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from allwheel._source.suites.conventions import Conventions, lines_of, read_table
from allwheel._source.suites.layout import imported_by
from allwheel._text import text_of

_FOR_TESTS = re.compile(r"(?i)(py|unit-?)?test(s|ing)?")
_FILE_PATTERNS = ("*req*.txt", "req*/*.txt", "[Tt]est*/*req*.txt")
# Hangs, retries and order are judged by the driver, and coverage only costs time.
_UNWANTED_PLUGINS = re.compile(r"pytest-(cov|xdist|randomly|random-order|sugar|instafail)")


def find_requirements(
    folder: Path, name: str, declared: list[str], conventions: Conventions, text: str
) -> list[str]:
    """The requirements of the tests, whose code is `text`. `declared` is the wheel's Requires-Dist.

    The lists that are meant for tests are taken whole. The others give what the tests import.
    """
    extras, groups = _extras(declared), _groups(folder)
    meant = list(_lines(conventions.requirement_lines, folder, folder, set()))
    for extra in conventions.extras:
        meant += extras.get(canonicalize_name(extra), [])
    for group in conventions.groups:
        meant += groups.get(group, [])
    others = []
    for title, listed in (*groups.items(), *extras.items(), *_files(folder)):
        meant += listed if _FOR_TESTS.fullmatch(title) else []
        others += listed
    others += _parsed(
        lines_of(read_table(folder / "pyproject.toml", "build-system").get("requires"))
    )

    has_plugins = any(each.name.lower().startswith("pytest") for each in meant)
    # A list may name the project itself, for its extras. The loop goes on over what it adds.
    project, wanted = canonicalize_name(name), []
    for each in meant:
        if canonicalize_name(each.name) != project:
            wanted.append(each)
        else:
            for extra in sorted(map(canonicalize_name, each.extras)):
                meant += extras.pop(extra, [])

    imported = set(map(str.lower, imported_by(text)))
    names = {project, *(canonicalize_name(each.name) for each in wanted)}
    for each in others:
        canonical = canonicalize_name(each.name)
        is_plugin = canonical.startswith("pytest-") and not has_plugins
        if canonical not in names and (is_plugin or imported & _import_names(canonical)):
            # Its pin was made for another purpose, and for the Pythons of that day.
            wanted.append(Requirement(each.name))
            names.add(canonical)
    if "pytest" not in names:
        wanted.append(Requirement("pytest"))
    kept = (str(each) for each in wanted if not _UNWANTED_PLUGINS.fullmatch(each.name.lower()))
    return list(dict.fromkeys(kept))


def _import_names(name: str) -> set[str]:
    """The modules that a distribution of this name is likely to hold."""
    name = name.replace("-", "_")
    return {name, re.sub(r"^(python_|py)", "", name)}


def _parsed(lines: Iterable[str]) -> list[Requirement]:
    """The valid requirements among these lines that an index serves."""
    requirements = []
    for line in lines:
        with suppress(InvalidRequirement):
            requirements.append(Requirement(line))
    return [each for each in requirements if not each.url]


def _extras(declared: list[str]) -> dict[str, list[Requirement]]:
    extras: dict[str, list[Requirement]] = {}
    for each in _parsed(declared):
        for extra in re.findall(r'extra == "([^"]+)"', str(each.marker)):
            # Outside its wheel's metadata, the comparison would be false. Backends put it last.
            alone = re.sub(r'(;| and) extra == "[^"]+"$', "", str(each))
            extras.setdefault(canonicalize_name(extra), []).extend(_parsed([alone]))
    return extras


def _groups(folder: Path) -> dict[str, list[Requirement]]:
    table: Any = read_table(folder / "pyproject.toml", "dependency-groups")
    groups = {}
    for name in table:
        with suppress(ExceptionGroup, TypeError, AttributeError):
            groups[name] = _parsed(resolve_dependency_groups(table, name))
    return groups


def _files(folder: Path) -> Iterator[tuple[str, list[Requirement]]]:
    """Each requirements file, titled with what its path says beyond "requirements"."""
    for path in sorted(path for pattern in _FILE_PATTERNS for path in folder.glob(pattern)):
        words = re.findall(r"[a-z]+", str(path.relative_to(folder).with_suffix("")).lower())
        title = "-".join(dict.fromkeys(word for word in words if not word.startswith("req")))
        yield title, list(_lines(text_of(path).splitlines(), path.parent, folder, {path}))


def _lines(lines: list[str], here: Path, folder: Path, seen: set[Path]) -> Iterator[Requirement]:
    """The requirements in a file's lines. `-r` is followed from `here`, only within `folder`."""
    for line in lines:
        text = re.split(r"(?:^|\s)#|\s--hash|\\$", line)[0].strip()
        if included := re.fullmatch(r"(?:-r|--requirement)[\s=]*([^\0]+)", text):
            path = (here / included[1]).resolve()
            if path.is_relative_to(folder.resolve()) and path not in seen:
                seen.add(path)
                yield from _lines(text_of(path).splitlines(), path.parent, folder, seen)
        else:
            yield from _parsed([text])
