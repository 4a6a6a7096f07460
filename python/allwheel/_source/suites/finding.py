"""Puts a project's suite together, as options that a user could have written."""

import re
import shlex
import tempfile
import zipfile
from dataclasses import replace
from pathlib import Path, PurePosixPath

from packaging.metadata import parse_email

from allwheel._driver.protocol import Suite, installed_path
from allwheel._source.suites.conventions import Conventions, read_conventions
from allwheel._source.suites.layout import PYTESTS_PATTERNS, Layout, find_layout
from allwheel._source.suites.needs import find_requirements
from allwheel._source.suites.tree import own_modules

_SITE_PACKAGES = '"$(python -c \'import sysconfig; print(sysconfig.get_path("platlib"))\')"'


def find_suite(root: Path, package_dir: str, wheel: Path) -> Suite | None:
    """None if neither the source nor the wheel has tests. `root` is a copy that may be written to."""
    folder = root / package_dir
    with zipfile.ZipFile(wheel) as archive:
        names = list(map(installed_path, archive.namelist()))
        described = next(
            name
            for name in archive.namelist()
            if PurePosixPath("/", name).match("/*.dist-info/METADATA")
        )
        metadata, _ = parse_email(archive.read(described))
    conventions = read_conventions(folder, own_modules(names))
    layout = find_layout(folder, names, conventions) or _only_in_wheel(
        wheel, names, conventions, root
    )
    if not layout:
        return None

    words = ["python", "-m", "pytest", *conventions.arguments]
    if layout.file_patterns != PYTESTS_PATTERNS:
        words += ["-o", f"python_files={' '.join(layout.file_patterns)}"]
    words += ["-o", "consider_namespace_packages=true"] if layout.is_in_a_namespace else []
    start = PurePosixPath(conventions.folder)
    if not layout.outside or not all(
        PurePosixPath(place).is_relative_to(start) for place in layout.outside
    ):
        start = PurePosixPath()
    places = [str(PurePosixPath(place).relative_to(start)) for place in layout.outside]
    words += [
        f"./{place}" if layout.inside or place.startswith(("-", "@")) else place for place in places
    ]
    words += ["--pyargs", *layout.inside] if layout.inside else []
    before = [
        _graft(str(PurePosixPath(package_dir, place)), home)
        for place, home in layout.grafts.items()
    ]
    before += (
        [shlex.join(["cd", f"./{package_dir / start}"])]
        if (package_dir / start).parts and layout.sources
        else []
    )
    # The others are for the build or for tox's tools.
    read = set(re.findall(r"""["'](\w+)["']""", layout.text))
    variables = [
        f"{name}={shlex.quote(value)}"
        for name, value in conventions.variables.items()
        if name in read
    ]
    return Suite(
        command=" && ".join([*before, " ".join([*variables, shlex.join(words)])]),
        sources=[str(PurePosixPath(package_dir, name)) for name in layout.sources],
        requires=find_requirements(
            folder,
            metadata.get("name", ""),
            metadata.get("requires_dist", []),
            conventions,
            layout.text,
        ),
    )


def _only_in_wheel(
    wheel: Path, names: list[str], conventions: Conventions, scratch: Path
) -> Layout | None:
    """Tests that the build generated, or gathered from wherever the source keeps them."""
    with zipfile.ZipFile(wheel) as archive, tempfile.TemporaryDirectory(dir=scratch) as folder:
        archive.extractall(folder, [name for name in archive.namelist() if name.endswith(".py")])
        layout = find_layout(Path(folder), names, conventions)
    if not layout:
        return None
    # A top-level package of tests is installed like any other.
    beside = [".".join(PurePosixPath(place).with_suffix("").parts) for place in layout.outside]
    return replace(layout, outside=[], inside=[*layout.inside, *beside], sources=[])


def _graft(place: str, home: str) -> str:
    """Tests that are part of the package import it by relative names, so they run from within the installed one."""
    # An installer may have linked the files that are there to its cache.
    return (
        f"cp -RT --remove-destination {{project}}/{shlex.quote(place)}"
        f" {_SITE_PACKAGES}/{shlex.quote(home)}"
    )
