"""Where a project's tests are, and which of its other files they use."""

import fnmatch
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path, PurePosixPath

from allwheel._source.suites.conventions import Conventions
from allwheel._source.suites.tree import DEEPEST, TEST_FOLDER, Tree, is_unrelated
from allwheel._text import text_of

PYTESTS_PATTERNS = ["test_*.py", "*_test.py"]
_UNITTESTS_PATTERNS = ["test*.py", "*_tests.py"]
_IN_A_PATH = re.compile(r"""(?<=["'/])[\w.-]+(?=["'/])""")
_COMPILED_SOURCES = {".c", ".cc", ".cpp", ".h", ".hpp", ".pyx", ".pxd", ".pyc", ".build"}


def imported_by(code: str) -> set[str]:
    """The top-level names that Python code imports, those of pytest's importorskip among them."""
    listed = ",".join(re.findall(r"(?m)^[ \t]*import ([^#\n]*)", code))
    return {
        *re.findall(r"(?:^|,) *(\w+)", listed),
        *re.findall(r"""(?m)(?:^[ \t]*from |importorskip\(["'])(\w+)""", code),
    }


class Layout(Tree):
    """The tests in a source. It is false if there are none.

    A *place* is a folder of tests, or a single file of them.
    """

    def __init__(
        self, folder: Path, wheel_names: Collection[str], conventions: Conventions
    ) -> None:
        super().__init__(folder, wheel_names)
        self._folder = folder
        self._conventions = conventions
        self._code = [file for file in self.files if file.suffix == ".py"]
        self._in_test_folders = [
            each for each in self._code if TEST_FOLDER.fullmatch(each.parent.name)
        ]

        tests = self._tests()
        stated = list(filter(self._stated_place, tests))
        places = defaultdict(list)
        for file in stated or tests:
            if place := self._stated_place(file) if stated else self._likely_place(file):
                places[place].append(file.name)
        # A library that the project bundles has tests too, but they never import the project.
        self.outside = [
            place
            for place in places
            if not self.home_of(place)
            and (stated or self.modules & imported_by(self._text([place])))
        ]
        """The places outside the package."""
        folders = {parent for file in self.installed for parent in file.parents}
        inside = {
            place: home
            for place in places
            if (home := self.home_of(place)) and home.parent in folders
        }
        self.packages = self._packages(inside.values())
        """The dotted names of the installed packages and modules with tests."""
        self.is_in_a_namespace = any(
            PurePosixPath(home.parts[0], "__init__.py") not in self.installed
            for home in inside.values()
        )
        self.grafts = {
            place: home for place, home in inside.items() if self._wheel_lacks(place, home)
        }
        """The places within the package that the wheel lacks, each with its home."""
        used = [*self.outside, *inside]
        self.text = self._text(used)
        """The Python code of the tests."""
        self.sources = self._sources()
        self.file_patterns = _patterns_for(
            [name for place in used for name in places[place]],
            conventions.file_patterns or PYTESTS_PATTERNS,
        )

    def __bool__(self) -> bool:
        return bool(self.outside or self.packages)

    def _tests(self) -> list[PurePosixPath]:
        """The files that define tests."""

        def having(pattern: str, files: Iterable[PurePosixPath]) -> list[PurePosixPath]:
            return [file for file in files if re.search(pattern, text_of(self._folder / file))]

        patterns = self._conventions.file_patterns or PYTESTS_PATTERNS + _UNITTESTS_PATTERNS
        named = (file for file in self._code if _matches(file.name, patterns))
        # unittest's load_tests and setuptools' test_suite gather files of any name.
        return having(r"\bdef test|\bTestCase\b", named) or having(
            r"(?m)^class .*TestCase\b", self._in_test_folders
        )

    def _stated_place(self, file: PurePosixPath) -> PurePosixPath | None:
        """The folder, or the file itself, by which the configuration names it."""
        for place in (*reversed(file.parents[:-1]), file):
            home = self.home_of(place)
            dotted = home and ".".join(home.parts)
            for stated in self._conventions.places:
                if stated == dotted or fnmatch.fnmatchcase(str(place), os.path.normpath(stated)):
                    # Of the package and the folders around it, only the tests are wanted.
                    is_package = home or place in self.around_copies
                    return self._likely_place(file) if is_package else place
        return None

    def _likely_place(self, file: PurePosixPath) -> PurePosixPath | None:
        """The outermost folder around a file that is named for tests, or else the file itself."""
        folders = [each for each in reversed(file.parents) if TEST_FOLDER.fullmatch(each.name)]
        if not self.home_of(file):
            place = folders[0] if folders else file
            return None if len(place.parts) > DEEPEST or is_unrelated(place.parent) else place
        is_beside_its_module = (
            _matches(file.name, PYTESTS_PATTERNS)
            and file.parent in self.copies
            and not self._in_test_folders
        )
        # A package's `testing` module is what it offers to others' tests.
        suites = (each for each in folders if each.name != "testing")
        return next(suites, file if is_beside_its_module else None)

    def _text(self, places: list[PurePosixPath]) -> str:
        configurations = {parent / "conftest.py" for place in places for parent in place.parents}
        code = (file for place in places for file in self.below[place] if file.suffix == ".py")
        return "\n".join(text_of(self._folder / file) for file in (*code, *sorted(configurations)))

    def _wheel_lacks(self, place: PurePosixPath, home: PurePosixPath) -> bool:
        needed = (file for file in self.below[place] if file.suffix not in _COMPILED_SOURCES)
        return any(home / file.relative_to(place) not in self.installed for file in needed)

    def _packages(self, homes: Iterable[PurePosixPath]) -> list[str]:
        """pytest finds only regular packages by name, so a plain folder stands for its package."""
        known = self.installed | {
            self.home_of(file) for file in self._code if file.stem == "__init__"
        }
        packages = set()
        for home in homes:
            around = (home, *home.parents[:-1])
            importable = (each for each in around if each.suffix or each / "__init__.py" in known)
            packages.add(next(importable, home))
        return sorted(dotted_name(each) for each in packages if packages.isdisjoint(each.parents))

    def _sources(self) -> set[PurePosixPath]:
        """The tests, their configuration and what they name beside them, but not the package."""
        imported = (f"{name}{end}" for name in imported_by(self.text) for end in ("", ".py"))
        words = {*_IN_A_PATH.findall(self.text), *imported} - self.modules | {"conftest.py"}
        folders = {PurePosixPath(), *(parent for place in self.outside for parent in place.parents)}
        beside = {each for each in self.below if each.parent in folders}
        named = {
            each
            for each in beside.difference(folders, self.copies, self.around_copies)
            if each.name in words or str(each) == self._conventions.file
        }
        # Without its __init__.py, a folder around the tests is no package to import them from.
        named |= {folder / "__init__.py" for folder in folders if folder.parts} & beside
        return named.union(self.outside)


def dotted_name(path: PurePosixPath) -> str:
    return ".".join(path.with_suffix("").parts)


def _matches(name: str, patterns: list[str]) -> bool:
    return any(fnmatch.fnmatchcase(name, PurePosixPath(pattern).name) for pattern in patterns)


def _patterns_for(names: list[str], usual: list[str]) -> list[str]:
    """The usual patterns, and as few more as it takes for pytest to collect all these files."""
    others = {name for name in names if not _matches(name, usual)}
    more = [pattern for pattern in _UNITTESTS_PATTERNS if fnmatch.filter(others, pattern)]
    return usual + more + sorted(name for name in others if not _matches(name, more))
