"""Reads a pylock.toml, and writes its copy."""

import tomllib
from collections.abc import Mapping
from copy import deepcopy
from pathlib import Path

import tomlkit
from packaging.pylock import Package, PackageSdist, PackageWheel, Pylock, PylockValidationError
from packaging.requirements import Requirement
from packaging.utils import parse_sdist_filename, parse_wheel_filename

from allwheel._api.builds import Wheel
from allwheel._errors import InputError
from allwheel._fetch.index_settings import IndexSettings
from allwheel._fetch.pages import ListedFile, Release
from allwheel._lockfiles.copies import heading, relative_path
from allwheel._lockfiles.entries import Entry, LocalWheel, Replacement, read_text


class PylockFile:
    """A `LockFile` in the standard format, which lists each release's files."""

    def __init__(self, path: Path, settings: IndexSettings) -> None:
        try:
            self._table = tomllib.loads(read_text(path))
            lock = Pylock.from_dict(self._table)
        except (tomllib.TOMLDecodeError, RecursionError, PylockValidationError) as error:
            raise InputError(
                f"{path} is not a valid pylock.toml: {error}. "
                "Make one with 'uv export -o pylock.toml' or 'pip lock'."
            ) from None
        self._path = path
        groups = frozenset([*(lock.dependency_groups or ()), *(lock.default_groups or ())])
        self._marker_sets = {
            "extras": frozenset[str](lock.extras or ()),
            "dependency_groups": groups,
        }
        self.entries = [self._entry(package) for package in lock.packages]
        self.constraints: list[Entry] = []
        self.index_settings = settings
        # Installers take only pylock.toml and pylock.NAME.toml, with no dot in NAME.
        parts = filter(None, path.stem.removeprefix("pylock").split("."))
        name = "-".join([*parts, "allwheel"])
        self.copy_path = path.with_name(f"pylock.{name}.toml")

    def _entry(self, package: Package) -> Entry:
        if package.is_direct:
            return Entry(package.name, None, package.marker, marker_sets=self._marker_sets)
        sdists = [self._file(package.sdist)] if package.sdist else []
        wheels = list(map(self._file, package.wheels or ()))
        version = package.version
        if not version and wheels:
            version = parse_wheel_filename(wheels[0].filename)[1]
        version = version or parse_sdist_filename(sdists[0].filename)[1]
        hashes = frozenset(each for file in sdists for each in file.stated_hashes)
        release = Release(package.name, str(version), sdists, wheels)
        requirement = Requirement(f"{package.name}=={version}")
        return Entry(package.name, requirement, package.marker, hashes, release, self._marker_sets)

    def _file(self, listed: PackageSdist | PackageWheel) -> ListedFile:
        url = listed.url or ""
        if listed.path:
            url = (self._path.parent / listed.path).resolve().as_uri()
        uploaded = listed.upload_time.isoformat() if listed.upload_time else None
        return ListedFile(
            filename=listed.filename, url=url, hashes=dict(listed.hashes), upload_time=uploaded
        )

    def copy(self, replacements: Mapping[Entry, Replacement], index_url: str | None) -> str:
        table = deepcopy(self._table)
        for entry, package in zip(self.entries, table["packages"], strict=True):
            if entry.release and (replacement := replacements.get(entry)):
                published = zip(entry.release.wheels, package.get("wheels", []), strict=True)
                kept = [listed for file, listed in published if file not in replacement.displaced]
                for key in ("attestation-identities", "index"):
                    package.pop(key, None)
                package |= {"index": index_url} if index_url else {}
                package["wheels"] = [*map(self._listed, replacement.wheels), *kept]
        return f"{heading(self._path)}\n{tomlkit.dumps(table)}"

    def _listed(self, wheel: Wheel | LocalWheel) -> dict[str, object]:
        if isinstance(wheel, LocalWheel):
            place = {"path": relative_path(wheel.path, self.copy_path.parent)}
        else:
            place = {"url": wheel.url}
        return {
            "name": wheel.filename,
            **place,
            "size": wheel.size,
            "hashes": {"sha256": wheel.sha256},
        }
