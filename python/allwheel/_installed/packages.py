"""Reads the packages that are installed in some folders."""

import csv
import os
from collections.abc import Iterable
from dataclasses import dataclass
from email.parser import BytesHeaderParser
from pathlib import Path

from packaging.utils import canonicalize_name
from pydantic import ValidationError

from allwheel._errors import InputError
from allwheel._model.manifest import MANIFEST_NAME, Manifest


@dataclass(frozen=True)
class Package:
    """An installed distribution."""

    name: str
    version: str
    build_tag: str
    manifest: Manifest | None
    """None unless it is one of our wheels."""
    info: Path
    """Its .dist-info or .egg-info."""

    def files(self) -> list[str]:
        """The files in its RECORD, relative to the folder that it is installed in."""
        rows = csv.reader(os.fsdecode(_content(self.info / "RECORD")).splitlines())
        return [row[0] for row in rows if row]


def packages_in(folders: Iterable[Path]) -> list[Package]:
    """The packages that are installed there, in the order of `folders`."""
    infos = (
        info
        for folder in folders
        for kind in ("dist", "egg")
        for info in sorted(folder.glob(f"*.{kind}-info"))
    )
    return list(filter(None, map(_read, infos)))


def by_name(packages: Iterable[Package]) -> dict[str, Package]:
    """The packages by name. Of two with one name, Python imports the first."""
    found: dict[str, Package] = {}
    for package in packages:
        found.setdefault(package.name, package)
    return dict(sorted(found.items()))


def _read(info: Path) -> Package | None:
    parse = BytesHeaderParser().parsebytes
    metadata = parse(_content(info / "METADATA") or _content(info / "PKG-INFO") or _content(info))
    # An interrupted pip leaves what it was removing under a name with a tilde.
    if not metadata["Name"] or info.name.startswith("~"):
        return None
    listing = info / MANIFEST_NAME
    try:
        manifest = Manifest.model_validate_json(_content(listing)) if listing.exists() else None
    except ValidationError:
        raise InputError(
            f"{listing} is damaged, or from a newer Allwheel. Install it again, or upgrade."
        ) from None
    build_tag = str(parse(_content(info / "WHEEL")).get("Build", ""))
    name = canonicalize_name(str(metadata["Name"]))
    return Package(name, str(metadata["Version"]), build_tag, manifest, info)


def _content(path: Path) -> bytes:
    try:
        return path.read_bytes() if path.is_file() else b""
    except OSError as error:
        raise InputError(
            f"Cannot read {path}: {error.strerror}. Run this as the user who owns it."
        ) from None
