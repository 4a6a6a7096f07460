"""A release's published wheels. The one that pip would install on a job's target is that job's reference."""

import zipfile
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path

from allwheel._errors import InputError
from allwheel._fetch.index_settings import IndexSettings
from allwheel._fetch.indexes import File, Indexes, Release, hashes_of
from allwheel._model.manifest import has_manifest
from allwheel._model.target import Target


@dataclass
class PublishedWheels:
    """Each is downloaded into `folder` when it is first needed."""

    release: Release
    index_settings: IndexSettings
    folder: Path
    allowed_hashes: Collection[str] = ()
    """A lock's, as ALGORITHM:DIGEST. A wheel that has none of them is one that the user never installs."""
    _saved: dict[str, Path | None] = field(default_factory=dict)

    @property
    def allowed_wheels(self) -> list[File]:
        """Without those whose stated hashes show that the lock never installs them."""
        return list(filter(self._may_be_allowed, self.release.wheels))

    def with_hashes(self, wheel: File) -> File:
        """With every kind of hash that the lock has, which an index need not state."""
        path = None if self._algorithms <= wheel.hashes.keys() else self.download(wheel)
        found = hashes_of(path, self._algorithms) if path else set()
        return replace(wheel, hashes={**wheel.hashes, **dict(each.split(":") for each in found)})

    def reference_for(self, target: Target, libc_minor: int) -> Path | None:
        for yanked in (False, True):
            files = [file for file in self.allowed_wheels if file.yanked == yanked]
            for name in target.installable([file.name for file in files], libc_minor):
                for path in (self.download(file) for file in files if file.name == name):
                    if path and self._is_allowed(path):
                        return path
        return None

    def download(self, wheel: File) -> Path | None:
        """None for a rebuild of ours, from a farm among the user's indexes."""
        if wheel.url not in self._saved:
            # Two indexes may have different files of one name.
            path = self._save(wheel, self.folder / str(len(self._saved)))
            try:
                with zipfile.ZipFile(path) as archive:
                    is_ours = has_manifest(archive)
            except zipfile.BadZipFile:
                message = (
                    f"The published {wheel.name} is damaged. Build from the source archive instead."
                )
                raise InputError(message) from None
            if is_ours:
                path.unlink()
            self._saved[wheel.url] = None if is_ours else path
        return self._saved[wheel.url]

    def upload_time(self, saved: Path) -> datetime | None:
        """Of a wheel that was downloaded, if its index gives one."""
        return next(
            each.uploaded for each in self.release.wheels if self._saved.get(each.url) == saved
        )

    def _save(self, wheel: File, folder: Path) -> Path:
        with Indexes(self.index_settings) as indexes:
            return indexes.download(wheel, folder)

    @property
    def _algorithms(self) -> set[str]:
        return {each.partition(":")[0] for each in self.allowed_hashes}

    def _may_be_allowed(self, wheel: File) -> bool:
        """Saves a download where the index states every kind of hash that the lock has."""
        is_decided = self.allowed_hashes and self._algorithms <= wheel.hashes.keys()
        return not (is_decided and wheel.stated_hashes.isdisjoint(self.allowed_hashes))

    def _is_allowed(self, path: Path) -> bool:
        return not self.allowed_hashes or not hashes_of(path, self._algorithms).isdisjoint(
            self.allowed_hashes
        )
