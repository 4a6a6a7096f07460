"""A source's files, and which of them are its own copy of what the wheel installs."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path, PurePosixPath

TEST_FOLDER = re.compile(r"(?i)_?(unit|self|py)?_?test(s|ing|_?suite)?")
_BESIDE_THE_POINT = re.compile(
    r"(?i)\..*|docs?|examples?|samples?|demos?|bench.*|perf|tools|scripts|build|.*typing.*|mypy.*|.*fuzz.*"
    r"|vendor.*|third.?party|extern(al)?|deps|node_modules|site-packages"
)
# How far below the project's folder a package or a suite may begin.
DEEPEST = 3


def is_beside_the_point(folder: PurePosixPath) -> bool:
    """Such a folder holds neither the package nor its suite."""
    return any(map(_BESIDE_THE_POINT.fullmatch, folder.parts))


def own_modules(wheel_names: Iterable[str]) -> set[str]:
    """The top-level names that the wheel installs."""
    tops = {
        name.partition("/")[0].partition(".")[0]
        for name in wheel_names
        if re.search(r"\.(py|so)$", name)
    }
    return {top for top in tops if top.isidentifier() and not TEST_FOLDER.fullmatch(top)}


class Tree:
    """Paths are relative to the project's folder, and a home is a path relative to site-packages."""

    def __init__(self, folder: Path, wheel_names: Collection[str]) -> None:
        self.installed = set(map(PurePosixPath, wheel_names))
        self.modules = own_modules(wheel_names)
        self.files = sorted(_files_in(folder))
        self.below: dict[PurePosixPath, list[PurePosixPath]] = defaultdict(list)
        """The files of each folder, at any depth. A file has itself."""
        for file in self.files:
            for place in (file, *file.parents[:-1]):
                self.below[place].append(file)
        self._shallow = [place for place in self.below if len(place.parts) <= DEEPEST]
        self.copies: dict[PurePosixPath, PurePosixPath] = {}
        """The source's own packages and modules, which would hide the installed ones, each with its home."""
        self._find_copies()
        self.around_copies = {parent for copy in self.copies for parent in copy.parents}

    def copy_around(self, place: PurePosixPath) -> PurePosixPath | None:
        return next((each for each in (place, *place.parents) if each in self.copies), None)

    def home_of(self, place: PurePosixPath) -> PurePosixPath | None:
        copy = self.copy_around(place)
        return self.copies[copy] / place.relative_to(copy) if copy else None

    def _find_copies(self) -> None:
        for place in sorted(self._shallow):
            if self._may_be_a_copy(place) and place.name.partition(".")[0] in self.modules:
                home = PurePosixPath(place.name)
                is_module = place.suffix in (".py", ".so") or self._is_package(place)
                # A folder of C sources often has the module's name, and hides nothing.
                if is_module or self._files_shared(place, home):
                    self.copies[place] = home
        # A build can give any folder the package's name.
        for home in sorted(set(map(PurePosixPath, self.modules)) - set(self.copies.values())):
            packages = [
                each
                for each in self._shallow
                if self._is_package(each) and self._may_be_a_copy(each)
            ]
            outermost = (each for each in packages if not self._is_package(each.parent))
            shared = {
                each: self._files_shared(each, home)
                for each in outermost
                if not is_beside_the_point(each)
            }
            if any(shared.values()):
                self.copies[max(shared, key=shared.__getitem__)] = home

    def _may_be_a_copy(self, place: PurePosixPath) -> bool:
        return not any(map(TEST_FOLDER.fullmatch, place.parts)) and not self.copy_around(place)

    def _is_package(self, place: PurePosixPath) -> bool:
        return place / "__init__.py" in self.below

    def _files_shared(self, place: PurePosixPath, home: PurePosixPath) -> int:
        return sum(home / file.relative_to(place) in self.installed for file in self.below[place])


def _files_in(folder: Path) -> Iterator[PurePosixPath]:
    """Without names that no command or report could hold."""
    for parent, folders, files in os.walk(folder):
        folders[:] = [
            name for name in folders if not name.startswith(".") and not name.endswith(".egg-info")
        ]
        paths = (PurePosixPath(parent, name).relative_to(folder) for name in files)
        yield from (path for path in paths if str(path).isprintable())
