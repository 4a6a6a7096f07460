"""A release's published wheels. A job's reference is the one that pip would install for it."""

import zipfile
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from allwheel._errors import InputError
from allwheel._fetch.index_settings import IndexSettings
from allwheel._fetch.indexes import Indexes, algorithms_of, hashes_of
from allwheel._fetch.pages import ListedFile, Release
from allwheel._model.manifest import has_manifest
from allwheel._model.target import Target


@dataclass
class PublishedWheels:
    """The wheels of one release. Each is downloaded into `folder` when it is first needed."""

    release: Release
    index_settings: IndexSettings
    folder: Path
    allowed_hashes: Collection[str] = ()
    """A lock's, as ALGORITHM:DIGEST. The user never installs a wheel that has none of them."""
    _saved: dict[str, Path | None] = field(default_factory=dict)

    @property
    def allowed_wheels(self) -> list[ListedFile]:
        """The wheels, without those whose stated hashes show that the lock never installs them."""
        return list(filter(self._may_be_allowed, self.release.wheels))

    def with_hashes(self, wheel: ListedFile) -> ListedFile:
        """The wheel with every kind of hash that the lock has, which an index need not state."""
        path = None if self._algorithms <= wheel.hashes.keys() else self.download(wheel)
        found = hashes_of(path, self._algorithms) if path else set()
        hashes = wheel.hashes | dict(each.split(":") for each in found)
        return wheel.model_copy(update={"hashes": hashes})

    def reference_for(self, target: Target, libc_minor: int) -> Path | None:
        """The wheel that pip would install, among those that the lock allows."""
        for yanked in (False, True):
            files = [file for file in self.allowed_wheels if bool(file.yanked) == yanked]
            for name in target.installable([file.filename for file in files], libc_minor):
                for path in (self.download(file) for file in files if file.filename == name):
                    if path and self._is_allowed(path):
                        return path
        return None

    def download(self, wheel: ListedFile) -> Path | None:
        """The wheel's file. None for a rebuild of ours, from a farm among the user's indexes."""
        if wheel.url not in self._saved:
            # Two indexes may have different files of one name.
            path = self._save(wheel, self.folder / str(len(self._saved)))
            try:
                with zipfile.ZipFile(path) as archive:
                    is_ours = has_manifest(archive)
            except zipfile.BadZipFile:
                raise InputError(
                    f"The published {wheel.filename} is damaged."
                    " Build from the source archive instead."
                ) from None
            if is_ours:
                path.unlink()
            self._saved[wheel.url] = None if is_ours else path
        return self._saved[wheel.url]

    def upload_time(self, saved: Path) -> float | None:
        """When a wheel that we downloaded was published, if its index says."""
        return next(
            each.uploaded_at for each in self.release.wheels if self._saved.get(each.url) == saved
        )

    def _save(self, wheel: ListedFile, folder: Path) -> Path:
        with Indexes(self.index_settings) as indexes:
            return indexes.download(wheel, folder)

    @property
    def _algorithms(self) -> set[str]:
        return algorithms_of(self.allowed_hashes)

    def _may_be_allowed(self, wheel: ListedFile) -> bool:
        """Saves a download where the index states every kind of hash that the lock has."""
        is_decided = self.allowed_hashes and self._algorithms <= wheel.hashes.keys()
        return not (is_decided and wheel.stated_hashes.isdisjoint(self.allowed_hashes))

    def _is_allowed(self, path: Path) -> bool:
        found = hashes_of(path, self._algorithms)
        return not self.allowed_hashes or not found.isdisjoint(self.allowed_hashes)
