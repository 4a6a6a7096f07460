"""A source's files, and which of them are its own copy of what the wheel installs."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path, PurePosixPath

TEST_FOLDER = re.compile(r"(?i)_?(unit|self|py)?_?test(s|ing|_?suite)?")
_UNRELATED = re.compile(
    r"(?i)\..*|docs?|examples?|samples?|demos?|bench.*|perf|tools|scripts|build|.*typing.*|mypy.*"
    r"|.*fuzz.*|vendor.*|third.?party|extern(al)?|deps|node_modules|site-packages"
)
# How far below the project's folder a package or a suite may begin.
DEEPEST = 3


def is_unrelated(folder: PurePosixPath) -> bool:
    """Whether a folder's name says that it holds neither the package nor its suite."""
    return any(map(_UNRELATED.fullmatch, folder.parts))


def own_modules(wheel_names: Iterable[str]) -> set[str]:
    """The top-level names that the wheel installs."""
    tops = {
        name.partition("/")[0].partition(".")[0]
        for name in wheel_names
        if re.search(r"\.(py|so)$", name)
    }
    return {top for top in tops if top.isidentifier() and not TEST_FOLDER.fullmatch(top)}


class Tree:
    """The files of a source, beside those of its wheel.

    Paths are relative to the project's folder. A *home* is a path relative to site-packages.
    """

    def __init__(self, folder: Path, wheel_names: Collection[str]) -> None:
        self.installed = set(map(PurePosixPath, wheel_names))
        self.modules = own_modules(wheel_names)
        self.files = sorted(_files_in(folder))
        self.below: dict[PurePosixPath, list[PurePosixPath]] = defaultdict(list)
        """The files of each folder, at any depth. A file has itself."""
        for file in self.files:
            for place in (file, *file.parents[:-1]):
                self.below[place].append(file)
        self.copies: dict[PurePosixPath, PurePosixPath] = {}
        """The source's packages and modules that would hide installed ones, with their homes."""
        self._find_copies()
        self.around_copies = {parent for copy in self.copies for parent in copy.parents}

    def home_of(self, place: PurePosixPath) -> PurePosixPath | None:
        """Where a file or folder would be installed, if it is part of a copy."""
        for each in (place, *place.parents):
            if each in self.copies:
                return self.copies[each] / place.relative_to(each)
        return None

    def _find_copies(self) -> None:
        candidates = [
            place
            for place in sorted(self.below)
            if len(place.parts) <= DEEPEST and not any(map(TEST_FOLDER.fullmatch, place.parts))
        ]
        packages = {each.parent for each in self.files if each.name == "__init__.py"}
        for place in candidates:
            if place.name.partition(".")[0] in self.modules and not self.home_of(place):
                home = PurePosixPath(place.name)
                is_module = place.suffix in (".py", ".so") or place in packages
                # A folder of C sources often has the module's name, and hides nothing.
                if is_module or self._files_shared(place, home):
                    self.copies[place] = home
        # A build can give any folder the package's name.
        outermost = [
            each for each in candidates if each in packages and each.parent not in packages
        ]
        for home in sorted(set(map(PurePosixPath, self.modules)) - set(self.copies.values())):
            shared = {
                each: self._files_shared(each, home)
                for each in outermost
                if not self.home_of(each) and not is_unrelated(each)
            }
            if any(shared.values()):
                self.copies[max(shared, key=shared.__getitem__)] = home

    def _files_shared(self, place: PurePosixPath, home: PurePosixPath) -> int:
        return sum(home / file.relative_to(place) in self.installed for file in self.below[place])


def _files_in(folder: Path) -> Iterator[PurePosixPath]:
    """All files but those in hidden folders, and those with names that no command could hold."""
    for parent, folders, files in os.walk(folder):
        folders[:] = [
            name for name in folders if not name.startswith(".") and not name.endswith(".egg-info")
        ]
        paths = (PurePosixPath(parent, name).relative_to(folder) for name in files)
        yield from (path for path in paths if str(path).isprintable())
