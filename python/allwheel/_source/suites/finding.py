"""Puts a project's suite together, as options that a user could have written."""

import shlex
import zipfile
from pathlib import Path, PurePosixPath

from packaging.metadata import parse_email

from allwheel._driver.protocol import Suite
from allwheel._model.manifest import installed_path
from allwheel._source.suites.conventions import read_conventions
from allwheel._source.suites.layout import PYTESTS_PATTERNS, find_layout, own_modules
from allwheel._source.suites.needs import find_requirements

_SITE_PACKAGES = '"$(python -c \'import sysconfig; print(sysconfig.get_path("platlib"))\')"'


def find_suite(root: Path, package_dir: str, wheel: Path) -> Suite | None:
    """None if neither the source nor the wheel has tests."""
    folder = root / package_dir
    with zipfile.ZipFile(wheel) as archive:
        names = list(map(installed_path, archive.namelist()))
        described = next(name for name in archive.namelist() if PurePosixPath("/", name).match("/*.dist-info/METADATA"))
        metadata, _ = parse_email(archive.read(described))
    conventions = read_conventions(folder, own_modules(names))
    layout = find_layout(folder, names, conventions)
    if not layout:
        return None

    words = ["python", "-m", "pytest", *conventions.arguments]
    if layout.file_patterns != PYTESTS_PATTERNS:
        words += ["-o", f"python_files={' '.join(layout.file_patterns)}"]
    words += [f"./{place}" if layout.inside or place.startswith("-") else place for place in layout.outside]
    words += ["--pyargs", *layout.inside] if layout.inside else []
    before = [_graft(str(PurePosixPath(package_dir, place)), home) for place, home in layout.grafts.items()]
    before += [shlex.join(["cd", f"./{package_dir}"])] if package_dir and layout.sources else []
    return Suite(
        command=" && ".join([*before, shlex.join(words)]),
        sources=[str(PurePosixPath(package_dir, name)) for name in layout.sources],
        requires=find_requirements(
            folder, metadata.get("name", ""), metadata.get("requires_dist", []), conventions, layout.text
        ),
    )


def _graft(place: str, home: str) -> str:
    """Tests that are part of the package import it by relative names, so they run from within the installed one."""
    # An installer may have linked the files that are there to its cache.
    return f"cp -RT --remove-destination {{project}}/{shlex.quote(place)} {_SITE_PACKAGES}/{shlex.quote(home)}"
