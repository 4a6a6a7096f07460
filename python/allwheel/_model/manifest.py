"""The list of a wheel's levels and binaries, which travels in its .dist-info folder."""

import re
import zipfile
from typing import Literal

from pydantic import BaseModel

from allwheel._driver.protocol import Binary, Floor, installed_path

MANIFEST_NAME = "allwheel.json"


class Manifest(BaseModel):
    """The contents of allwheel.json."""

    schema_version: Literal[1] = 1
    levels: list[str]
    levels_not_run: list[str] = []
    floor: Floor | None = None
    binaries: list[Binary]


def _manifests_in(wheel: zipfile.ZipFile) -> list[str]:
    pattern = rf"[^/]+\.dist-info/{MANIFEST_NAME}"
    return [name for name in wheel.namelist() if re.fullmatch(pattern, name)]


def has_manifest(wheel: zipfile.ZipFile) -> bool:
    return bool(_manifests_in(wheel))


def read_manifest(wheel: zipfile.ZipFile) -> Manifest | None:
    """None for a wheel that is not ours."""
    names = _manifests_in(wheel)
    return Manifest.model_validate_json(wheel.read(names[0])) if names else None


def from_site_packages(name: str) -> str:
    """Where a wheel's file lies in a virtual environment, relative to site-packages."""
    name = re.sub(r"^[^/]+\.data/data/", "../../../", installed_path(name))
    return re.sub(r"^[^/]+\.data/scripts/", "../../../bin/", name)
