"""The files that a build is made from.

None of them is published, and only the worker that holds a job gets them.
"""

import re
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Self

from packaging.utils import parse_wheel_filename
from packaging.version import Version

from allwheel._api.workers import StoredFile
from allwheel._model.manifest import has_manifest
from allwheel._model.origin import Origin
from allwheel._model.settings import SourceLimits
from allwheel._model.target import ANY_LIBC_MINOR, Target
from allwheel._source.archive.unpacking import check_limits
from allwheel._source.packing.workloads import unpack_workload
from allwheel_service.builds.results import read_metadata
from allwheel_service.db.models import BuildRow, FollowRow
from allwheel_service.errors import ApiError
from allwheel_service.store import Incoming, Store


@dataclass(frozen=True)
class Input:
    """A file in the store or, with `incoming`, one that enters it only if the build is accepted."""

    filename: str
    sha256: str
    incoming: Incoming | None = None

    @classmethod
    def workload_of(cls, row: BuildRow | FollowRow) -> Self | None:
        if row.workload_sha256:
            return cls(row.workload_filename or "", row.workload_sha256)
        return None

    @contextmanager
    def at_hand(self, store: Store) -> Iterator[Path]:
        """The file on this machine's disk, for the block."""
        if self.incoming:
            yield self.incoming.path
        else:
            with store.receiving(store.chunks(self.sha256)) as copy:
                yield copy.path

    def keep(self, store: Store) -> None:
        if self.incoming:
            store.keep(self.incoming)

    def is_still_there(self, store: Store) -> bool:
        """Whether the file can be had. If so, it does not expire soon."""
        if self.incoming:
            return True
        store.renew(self.sha256)
        return store.has(self.sha256)


@contextmanager
def receiving(store: Store, stream: IO[bytes], filename: str) -> Iterator[Input]:
    """Reads `stream` into a temporary file, and makes its name safe to show."""
    last_part = re.split(r"[/\\]", filename)[-1]
    name = "".join(filter(str.isprintable, last_part))[-200:] or "source"
    with store.receiving(iter(lambda: stream.read(2**20), b"")) as incoming:
        yield Input(name, incoming.sha256, incoming)


@dataclass(frozen=True)
class Inputs:
    """All the files of one upload."""

    source: Input
    references: tuple[Input, ...] = ()
    """Published wheels of the source's release.

    Each job takes the one that pip would install on its target.
    """
    workload: Input | None = None
    needs_isolation: bool = False
    """As for a source that was fetched from an index or a URL."""
    origin: Origin | None = None

    @classmethod
    def of(cls, build: BuildRow) -> Self:
        references = (
            Input(job.reference_filename, job.reference_sha256)
            for job in build.jobs
            if job.reference_filename and job.reference_sha256
        )
        workload = Input.workload_of(build)
        source = Input(build.source_filename, build.source_sha256)
        origin = Origin.model_validate(build.origin) if build.origin else None
        return cls(
            source, tuple(dict.fromkeys(references)), workload, build.needs_isolation, origin
        )

    def files(self) -> list[Input]:
        return [self.source, *self.references, *filter(None, [self.workload])]

    def reference_for(self, target: Target) -> Input | None:
        """The published wheel that pip would install on `target`."""
        if not self.references:
            return None
        by_name = {each.filename: each for each in self.references}
        # The service does not know its workers' images. Each worker checks that the reference
        # installs in its own.
        return next((by_name[name] for name in target.installable(by_name, ANY_LIBC_MINOR)), None)


def check_workload(workload: Input, store: Store, limits: SourceLimits) -> None:
    """Refuses a workload that cannot be unpacked within the limits."""
    with (
        workload.at_hand(store) as archive,
        tempfile.TemporaryDirectory(dir=store.scratch) as folder,
    ):
        unpack_workload(archive, Path(folder), limits)


def check_reference(
    reference: Input, path: Path, limits: SourceLimits, name: str | None, version: str | None
) -> None:
    """Refuses anything but a sound, published wheel of the source's `name` and `version`."""
    try:
        StoredFile(filename=reference.filename, sha256=reference.sha256)
        wheel_name, wheel_version, *_ = parse_wheel_filename(reference.filename)
    except ValueError:
        raise bad_reference(reference, "it is not named like a wheel.") from None
    if not (name and version):
        raise bad_reference(
            reference, "the source does not state its name and version. Set them as options."
        )
    if (wheel_name, wheel_version) != (name, Version(version)):
        raise bad_reference(reference, f"the source is {name} {version}.")
    try:
        with zipfile.ZipFile(path) as wheel:
            members, is_ours = wheel.infolist(), has_manifest(wheel)
        sizes = {member.filename: member.file_size for member in members}
        check_limits(
            len(members), sum(member.file_size for member in members), sizes, limits, "reference"
        )
        read_metadata(path, reference.filename)
    except (ValueError, RuntimeError, EOFError, OSError, zipfile.BadZipFile, zlib.error) as error:
        raise bad_reference(reference, f"it is damaged ({error}).") from None
    if is_ours:
        raise bad_reference(reference, "Allwheel built it.")


def bad_reference(reference: Input, reason: str) -> ApiError:
    advice = "Send the release's published manylinux wheel for each job."
    return ApiError(
        400, "bad_reference", f"{reference.filename!r} cannot be the reference: {reason} {advice}"
    )
