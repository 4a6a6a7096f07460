"""Puts a project's suite together, as options that a user could have written."""

import re
import shlex
import tempfile
import zipfile
from pathlib import Path, PurePosixPath

from packaging.metadata import parse_email

from allwheel._driver.protocol import Suite, installed_path
from allwheel._source.suites.conventions import Conventions
from allwheel._source.suites.layout import PYTESTS_PATTERNS, Layout, dotted_name
from allwheel._source.suites.needs import find_requirements
from allwheel._source.suites.tree import own_modules

_SITE_PACKAGES = '"$(python -c \'import sysconfig; print(sysconfig.get_path("platlib"))\')"'


def find_suite(root: Path, package_dir: str, wheel: Path) -> Suite | None:
    """The tests of the source, or else of the wheel, if any. `root` may be written to."""
    folder = root / package_dir
    with zipfile.ZipFile(wheel) as archive:
        members = archive.namelist()
        names = list(map(installed_path, members))
        described = next(
            name for name in members if re.fullmatch(r"[^/]*\.dist-info/METADATA", name)
        )
        metadata, _ = parse_email(archive.read(described))
        conventions = Conventions(folder, own_modules(names))
        layout = Layout(folder, names, conventions)
        if not layout:
            # The build may have generated tests, or gathered them from wherever they are kept.
            with tempfile.TemporaryDirectory(dir=root) as unpacked:
                archive.extractall(unpacked, [name for name in members if name.endswith(".py")])
                layout = Layout(Path(unpacked), names, conventions)
            # A top-level package of tests is installed like any other.
            layout.packages += map(dotted_name, layout.outside)
            layout.outside, layout.sources = [], set()
    if not layout:
        return None
    name, declared = metadata.get("name", ""), metadata.get("requires_dist", [])
    return Suite(
        command=_command(layout, conventions, PurePosixPath(package_dir)),
        sources=sorted(str(package_dir / each) for each in layout.sources),
        requires=find_requirements(folder, name, declared, conventions, layout.text),
    )


def _command(layout: Layout, conventions: Conventions, package_dir: PurePosixPath) -> str:
    """The shell command that runs the tests. It ends with pytest's arguments."""
    # Tests that are part of the package import it by relative names, so they are copied into the
    # installed one. An installer may have linked the files that are there to its cache.
    commands = [
        f"cp -RT --remove-destination {{project}}/{shlex.quote(str(package_dir / place))} "
        f"{_SITE_PACKAGES}/{shlex.quote(str(home))}"
        for place, home in layout.grafts.items()
    ]
    start = conventions.folder
    if not layout.outside or not all(place.is_relative_to(start) for place in layout.outside):
        start = "."
    if (package_dir / start).parts and layout.sources:
        commands.append(shlex.join(["cd", f"./{package_dir / start}"]))

    words = ["python", "-m", "pytest", *conventions.arguments]
    if layout.file_patterns != PYTESTS_PATTERNS:
        words += ["-o", f"python_files={' '.join(layout.file_patterns)}"]
    if layout.is_in_a_namespace:
        words += ["-o", "consider_namespace_packages=true"]
    for place in (str(each.relative_to(start)) for each in layout.outside):
        words.append(f"./{place}" if layout.packages or place.startswith(("-", "@")) else place)
    if layout.packages:
        words += ["--pyargs", *layout.packages]
    # The variables that the tests do not name are for the build, or for tox's tools.
    read = re.findall(r"""["'](\w+)["']""", layout.text)
    variables = "".join(
        f"{name}={shlex.quote(value)} "
        for name, value in conventions.variables.items()
        if name in read
    )
    return " && ".join([*commands, variables + shlex.join(words)])
