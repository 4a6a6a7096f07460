"""Where a project's tests are, and which of its other files they use."""

import os
import re
from collections.abc import Collection
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path, PurePosixPath

from allwheel._source.build_files import text_of
from allwheel._source.suites.conventions import Conventions
from allwheel._source.suites.tree import DEEPEST, TEST_FOLDER, Tree, is_beside_the_point

PYTESTS_PATTERNS = ["test_*.py", "*_test.py"]
_UNITTESTS_PATTERNS = ["test*.py", "*_tests.py"]
_DEFINES_TESTS = re.compile(r"\bdef test|\bTestCase\b")
_DEFINES_A_CASE = re.compile(r"(?m)^class .*TestCase\b")
_IN_A_PATH = re.compile(r"""(?<=["'/])[\w.-]+(?=["'/])""")
_COMPILED_SOURCES = {".c", ".cc", ".cpp", ".h", ".hpp", ".pyx", ".pxd", ".pyc", ".build"}


@dataclass(frozen=True)
class Layout:
    """Paths are relative to the project's folder."""

    outside: list[str]
    """Folders and files of tests that lie outside the package."""
    inside: list[str]
    """The dotted names of packages with tests."""
    is_in_a_namespace: bool
    grafts: dict[str, str]
    """Folders of tests within the package that the wheel lacks, each with its place in site-packages."""
    sources: list[str]
    file_patterns: list[str]
    text: str
    """The Python code of the tests."""


def imported_by(code: str) -> set[str]:
    """Top-level names, those of pytest's importorskip among them."""
    listed = ",".join(re.findall(r"(?m)^[ \t]*import ([^#\n]*)", code))
    return {
        *re.findall(r"(?:^|,) *(\w+)", listed),
        *re.findall(r"""(?m)(?:^[ \t]*from |importorskip\(["'])(\w+)""", code),
    }


def find_layout(
    folder: Path, wheel_names: Collection[str], conventions: Conventions
) -> Layout | None:
    return _Search(folder, wheel_names, conventions).layout()


class _Search:
    def __init__(
        self, folder: Path, wheel_names: Collection[str], conventions: Conventions
    ) -> None:
        self.folder = folder
        self.conventions = conventions
        self.tree = Tree(folder, wheel_names)

    def layout(self) -> Layout | None:
        tree, tests = self.tree, self._tests()
        stated = [file for file in tests if self._stated_place(file)]
        places: dict[PurePosixPath, list[PurePosixPath]] = {}
        for file in stated or tests:
            if place := self._stated_place(file) if stated else self._likely_place(file):
                places.setdefault(place, []).append(file)
        # A library that the project bundles has tests too, but they never import the project.
        outside = [each for each in places if not tree.copy_around(each)]
        outside = [
            each for each in outside if stated or tree.modules & imported_by(self._text([each]))
        ]
        folders = {parent for file in tree.installed for parent in file.parents}
        inside = {
            place: home
            for place in places
            if (home := tree.home_of(place)) and home.parent in folders
        }
        if not inside and not outside:
            return None
        used = [*outside, *inside]
        text = self._text(used)
        names = [file.name for place in used for file in places[place]]
        return Layout(
            outside=list(map(str, outside)),
            inside=self._packages(list(inside.values())),
            is_in_a_namespace=any(
                PurePosixPath(home.parts[0], "__init__.py") not in tree.installed
                for home in inside.values()
            ),
            grafts={
                str(place): str(home)
                for place, home in inside.items()
                if self._wheel_lacks(place, home)
            },
            sources=self._sources(outside, text),
            file_patterns=_patterns_for(names, self.conventions.file_patterns or PYTESTS_PATTERNS),
            text=text,
        )

    def _tests(self) -> list[PurePosixPath]:
        patterns = self.conventions.file_patterns or [*PYTESTS_PATTERNS, *_UNITTESTS_PATTERNS]
        code = [file for file in self.tree.files if file.suffix == ".py"]
        named = [
            file
            for file in code
            if _matches(file.name, patterns) and self._has(file, _DEFINES_TESTS)
        ]
        # unittest's load_tests and setuptools' test_suite gather files of any name.
        others = (file for file in code if TEST_FOLDER.fullmatch(file.parent.name))
        return named or [file for file in others if self._has(file, _DEFINES_A_CASE)]

    def _has(self, file: PurePosixPath, definition: re.Pattern[str]) -> bool:
        return bool(definition.search(text_of(self.folder / file)))

    def _stated_place(self, file: PurePosixPath) -> PurePosixPath | None:
        """The folder, or the file itself, by which the configuration names it."""
        for place in (*reversed(file.parents[:-1]), file):
            home = self.tree.home_of(place)
            dotted = ".".join(home.parts) if home else None
            if any(
                each == dotted or fnmatchcase(str(place), os.path.normpath(each))
                for each in self.conventions.places
            ):
                # Of the package and the folders around it, only the tests are wanted.
                return (
                    self._likely_place(file) if home or place in self.tree.around_copies else place
                )
        return None

    def _likely_place(self, file: PurePosixPath) -> PurePosixPath | None:
        suites = [each for each in reversed(file.parents) if TEST_FOLDER.fullmatch(each.name)]
        if self.tree.copy_around(file):
            # A package's `testing` module is what it offers to others' tests.
            suites = [each for each in suites if each.name != "testing"]
            is_beside_its_module = (
                _matches(file.name, PYTESTS_PATTERNS) and file.parent in self.tree.copies
            )
            return (
                suites[0]
                if suites
                else file
                if is_beside_its_module and not self._has_a_test_folder
                else None
            )
        place = suites[0] if suites else file
        if len(place.parts) > DEEPEST or is_beside_the_point(place.parent):
            return None
        return place

    @cached_property
    def _has_a_test_folder(self) -> bool:
        return any(
            TEST_FOLDER.fullmatch(file.parent.name)
            for file in self.tree.files
            if file.suffix == ".py"
        )

    def _text(self, places: list[PurePosixPath]) -> str:
        configurations = {parent / "conftest.py" for place in places for parent in place.parents}
        code = (file for place in places for file in self.tree.below[place] if file.suffix == ".py")
        return "\n".join(text_of(self.folder / file) for file in (*code, *sorted(configurations)))

    def _wheel_lacks(self, place: PurePosixPath, home: PurePosixPath) -> bool:
        needed = (file for file in self.tree.below[place] if file.suffix not in _COMPILED_SOURCES)
        return any(home / file.relative_to(place) not in self.tree.installed for file in needed)

    def _packages(self, homes: list[PurePosixPath]) -> list[str]:
        """pytest finds only regular packages by name, so a plain folder is reached through the package around it."""
        tree = self.tree
        known = tree.installed | {
            tree.home_of(file) for file in tree.files if file.name == "__init__.py"
        }
        packages = {
            next(
                (
                    each
                    for each in (home, *home.parents[:-1])
                    if each.suffix or each / "__init__.py" in known
                ),
                home,
            )
            for home in homes
        }
        outermost = (each for each in packages if packages.isdisjoint(each.parents))
        return sorted(".".join(each.with_suffix("").parts) for each in outermost)

    def _sources(self, outside: list[PurePosixPath], text: str) -> list[str]:
        """The tests, their configuration and whatever beside them they name, but nothing of the package itself."""
        words = {
            *_IN_A_PATH.findall(text),
            *(f"{name}{end}" for name in imported_by(text) for end in ("", ".py")),
        }
        levels = {PurePosixPath("."), *(parent for place in outside for parent in place.parents)}
        beside = {each for each in self.tree.below if each.parent in levels}
        named = {
            each
            for each in beside - levels - self.tree.copies.keys() - self.tree.around_copies
            if (each.name in words and each.name not in self.tree.modules)
            or each.name == "conftest.py"
            or str(each) == self.conventions.file
        }
        # Without its __init__.py, a folder around the tests is no package to import them from.
        named |= {level / "__init__.py" for level in levels if level.parts} & beside
        return sorted(map(str, {*outside, *named}))


def _matches(name: str, patterns: list[str]) -> bool:
    return any(fnmatchcase(name, PurePosixPath(pattern).name) for pattern in patterns)


def _patterns_for(names: list[str], usual: list[str]) -> list[str]:
    others = [name for name in names if not _matches(name, usual)]
    more = [
        pattern
        for pattern in _UNITTESTS_PATTERNS
        if any(_matches(name, [pattern]) for name in others)
    ]
    return [*usual, *more, *sorted({name for name in others if not _matches(name, more)})]
