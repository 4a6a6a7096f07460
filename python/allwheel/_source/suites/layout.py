"""Where a project's tests are, and which of its other files they use."""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from allwheel._source.suites.conventions import Conventions, read_text

PYTESTS_PATTERNS = ["test_*.py", "*_test.py"]
_UNITTESTS_PATTERNS = ["test*.py", "*_tests.py"]
_TEST_FOLDER = re.compile(r"(?i)_?(unit|self|py)?_?test(s|ing|_?suite)?")
_NOT_THE_SUITE = re.compile(
    r"(?i)\..*|docs?|examples?|samples?|demos?|bench.*|perf|tools|scripts|build|.*typing.*|mypy.*|.*fuzz.*"
    r"|vendor.*|third.?party|extern(al)?|deps|node_modules|site-packages"
)
_DEFINES_TESTS = re.compile(r"\bdef test|\bTestCase\b")
_IN_A_PATH = re.compile(r"""(?<=["'/])[\w.-]+(?=["'/])""")
_COMPILED_SOURCES = {".c", ".cc", ".cpp", ".h", ".hpp", ".pyx", ".pxd", ".pyc", ".build"}
# How far below the project's folder a package or a suite may begin.
_DEEPEST = 3


@dataclass(frozen=True)
class Layout:
    """Paths are relative to the project's folder."""

    outside: list[str]
    """Folders and files of tests that lie outside the package."""
    inside: list[str]
    """The dotted names of packages with tests."""
    grafts: dict[str, str]
    """Folders of tests within the package that the wheel lacks, each with its place in site-packages."""
    sources: list[str]
    file_patterns: list[str]
    text: str
    """The Python code of the tests."""


def own_modules(wheel_names: Iterable[str]) -> set[str]:
    """The top-level names that the wheel installs."""
    tops = {name.partition("/")[0].partition(".")[0] for name in wheel_names if re.search(r"\.(py|so)$", name)}
    return {top for top in tops if top.isidentifier() and not _TEST_FOLDER.fullmatch(top)}


def imported_by(code: str) -> set[str]:
    """Top-level names, those of pytest's importorskip among them."""
    listed = ",".join(re.findall(r"(?m)^[ \t]*import ([^#\n]*)", code))
    return {
        *re.findall(r"(?:^|,) *(\w+)", listed),
        *re.findall(r"""(?m)(?:^[ \t]*from |importorskip\(["'])(\w+)""", code),
    }


def find_layout(folder: Path, wheel_names: Collection[str], conventions: Conventions) -> Layout | None:
    return _Search(folder, wheel_names, conventions).layout()


class _Search:
    def __init__(self, folder: Path, wheel_names: Collection[str], conventions: Conventions) -> None:
        self.folder = folder
        self.conventions = conventions
        self.installed = set(map(PurePosixPath, wheel_names))
        self.modules = own_modules(wheel_names)
        self.files = sorted(_files_in(folder))
        self.copies = {copy for file in self.files if (copy := self._copy_holding(file))}
        """The source's own packages and modules, which would hide the installed ones."""
        self.patterns = conventions.file_patterns or [*PYTESTS_PATTERNS, *_UNITTESTS_PATTERNS]

    def _copy_holding(self, file: PurePosixPath) -> PurePosixPath | None:
        for depth, part in enumerate(file.parts[:_DEEPEST], 1):
            if _TEST_FOLDER.fullmatch(part):
                break
            is_module = depth == len(file.parts)
            if part.partition(".")[0] in self.modules and (not is_module or file.suffix in (".py", ".so")):
                return PurePosixPath(*file.parts[:depth])
        return None

    def layout(self) -> Layout | None:
        tests = [file for file in self.files if self._has_tests(file)]
        stated = [file for file in tests if self._stated_place(file)]
        places: dict[PurePosixPath, list[PurePosixPath]] = {}
        for file in stated or tests:
            if place := self._stated_place(file) if stated else self._likely_place(file):
                places.setdefault(place, []).append(file)
        # A library that the project bundles has tests too, but they never import the project.
        outside = [each for each in places if not self._copy_around(each)]
        outside = [each for each in outside if stated or self.modules & imported_by(self._text([each]))]
        homes = {place: place.relative_to(copy.parent) for place in places if (copy := self._copy_around(place))}
        folders = {parent for file in self.installed for parent in file.parents}
        inside = {place: home for place, home in homes.items() if home.parent in folders}
        if not inside and not outside:
            return None
        used = [*outside, *inside]
        text = self._text(used)
        names = [file.name for place in used for file in places[place]]
        return Layout(
            outside=list(map(str, outside)),
            inside=self._packages(list(inside.values())),
            grafts={str(place): str(home) for place, home in inside.items() if self._wheel_lacks(place, home)},
            sources=self._sources(outside, text),
            file_patterns=self.conventions.file_patterns or _patterns_for(names),
            text=text,
        )

    def _has_tests(self, file: PurePosixPath) -> bool:
        return _matches(file.name, self.patterns) and bool(_DEFINES_TESTS.search(read_text(self.folder / file)))

    def _copy_around(self, place: PurePosixPath) -> PurePosixPath | None:
        return next((each for each in (place, *place.parents) if each in self.copies), None)

    def _stated_place(self, file: PurePosixPath) -> PurePosixPath | None:
        """The folder, or the file itself, by which the configuration names it."""
        copy = self._copy_around(file)
        for place in (*reversed(file.parents[:-1]), file):
            dotted = ".".join(place.relative_to(copy.parent).parts) if copy and place.is_relative_to(copy) else ""
            if any(
                each == dotted or fnmatchcase(str(place), os.path.normpath(each)) for each in self.conventions.places
            ):
                # Of the package, only its tests are wanted, and not its other modules with such names.
                return self._likely_place(file) if copy else place
        return None

    def _likely_place(self, file: PurePosixPath) -> PurePosixPath | None:
        copy = self._copy_around(file)
        suites = [each for each in reversed(file.parents) if _TEST_FOLDER.fullmatch(each.name)]
        if copy:
            # A package's `testing` module is what it offers to others' tests.
            suites = [each for each in suites if each.name != "testing"]
            is_beside_its_module = _matches(file.name, PYTESTS_PATTERNS) and file.parent in self.copies
            return suites[0] if suites else file if is_beside_its_module and not self._has_a_test_folder() else None
        place = suites[0] if suites else file
        if len(place.parts) > _DEEPEST or any(map(_NOT_THE_SUITE.fullmatch, place.parent.parts)):
            return None
        return place

    def _has_a_test_folder(self) -> bool:
        return any(_TEST_FOLDER.fullmatch(file.parent.name) for file in self.files if file.suffix == ".py")

    def _below(self, places: Collection[PurePosixPath]) -> Iterator[PurePosixPath]:
        starts = tuple(f"{place}/" for place in places)
        return (file for file in self.files if f"{file}/".startswith(starts))

    def _text(self, places: list[PurePosixPath]) -> str:
        configurations = {parent / "conftest.py" for place in places for parent in place.parents}
        files = [*(file for file in self._below(places) if file.suffix == ".py"), *sorted(configurations)]
        return "\n".join(read_text(self.folder / file) for file in files)

    def _wheel_lacks(self, place: PurePosixPath, home: PurePosixPath) -> bool:
        needed = (file for file in self._below([place]) if file.suffix not in _COMPILED_SOURCES)
        return any(home / file.relative_to(place) not in self.installed for file in needed)

    def _packages(self, homes: list[PurePosixPath]) -> list[str]:
        """pytest finds only regular packages by name, so a plain folder is reached through the package around it."""
        known = self.installed | {file.relative_to(copy.parent) for copy in self.copies for file in self._below([copy])}
        packages = {
            next((each for each in (home, *home.parents) if each.suffix or each / "__init__.py" in known), home)
            for home in homes
        }
        outermost = (each for each in packages if packages.isdisjoint(each.parents))
        return sorted(".".join(each.with_suffix("").parts) for each in outermost)

    def _sources(self, outside: list[PurePosixPath], text: str) -> list[str]:
        """The tests, their configuration and whatever beside them they name, but nothing of the package itself."""
        words = {*_IN_A_PATH.findall(text), *(f"{name}{end}" for name in imported_by(text) for end in ("", ".py"))}
        levels = {PurePosixPath("."), *(parent for place in outside for parent in place.parents)}
        around_copies = {parent for copy in self.copies for parent in copy.parents}
        beside = {each for file in self.files for each in (file, *file.parents[:-1]) if each.parent in levels}
        named = {
            each
            for each in beside - levels - self.copies - around_copies
            if each.name in words or each.name == "conftest.py" or str(each) == self.conventions.file
        }
        # Without its __init__.py, a folder around the tests is no package to import them from.
        named |= {level / "__init__.py" for level in levels if level.parts} & beside
        return sorted(map(str, {*outside, *named}))


def _files_in(folder: Path) -> Iterator[PurePosixPath]:
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".") and not name.endswith(".egg-info")]
        yield from (PurePosixPath(parent, name).relative_to(folder) for name in files)


def _matches(name: str, patterns: list[str]) -> bool:
    return name.endswith(".py") and any(fnmatchcase(name, PurePosixPath(pattern).name) for pattern in patterns)


def _patterns_for(names: list[str]) -> list[str]:
    others = [name for name in names if not _matches(name, PYTESTS_PATTERNS)]
    more = [pattern for pattern in _UNITTESTS_PATTERNS if any(_matches(name, [pattern]) for name in others)]
    return [*PYTESTS_PATTERNS, *more]
