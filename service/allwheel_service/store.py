"""The artifact store: files named by their SHA-256, written whole or not at all."""

import hashlib
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from sqlalchemy import or_, select
from sqlalchemy.orm import Session

from allwheel._client.resources import UNFINISHED
from allwheel_service.models import BuildRow, ExpiryRow, FollowRow, JobRow, WheelRow

DAY = 86400


class Incoming:
    """A file on its way into the store."""

    def __init__(self, path: Path, file: IO[bytes]) -> None:
        self.path = path
        self.size = 0
        self._file = file
        self._hash = hashlib.sha256()

    def write(self, chunk: bytes) -> None:
        self._file.write(chunk)
        self._hash.update(chunk)
        self.size += len(chunk)

    def finish(self) -> None:
        self._file.flush()
        os.fsync(self._file.fileno())

    @property
    def sha256(self) -> str:
        return self._hash.hexdigest()


class Store:
    def __init__(self, data_dir: Path, keep_days: float) -> None:
        self._root = data_dir / "store"
        self.scratch = data_dir / "scratch"
        self._keep_seconds = keep_days * DAY
        for folder in (self._root, self.scratch):
            folder.mkdir(exist_ok=True)

    def path(self, sha256: str) -> Path:
        return self._root / sha256[:2] / sha256

    def clear_scratch(self) -> None:
        """Removes what a killed service left half written."""
        shutil.rmtree(self.scratch, ignore_errors=True)
        self.scratch.mkdir(exist_ok=True)

    @contextmanager
    def receiving(self) -> Iterator[Incoming]:
        with tempfile.TemporaryDirectory(dir=self.scratch) as folder:
            path = Path(folder, "incoming")
            with path.open("wb") as file:
                yield Incoming(path, file)

    def keep(self, session: Session, incoming: Incoming) -> None:
        """Moves a finished file into place. The session's write lock keeps `expire` away meanwhile."""
        self.renew(session, incoming.sha256)
        path = self.path(incoming.sha256)
        path.parent.mkdir(exist_ok=True)
        incoming.path.replace(path)
        for folder in (path.parent, self._root):
            descriptor = os.open(folder, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)

    def renew(self, session: Session, sha256: str) -> None:
        session.merge(ExpiryRow(sha256=sha256, expires_at=time.time() + self._keep_seconds))

    def expire(self, session: Session, now: float) -> None:
        """Deletes only files that the database knows, so that a wrong or restored database cannot empty the store."""
        for expiry in session.scalars(select(ExpiryRow).where(ExpiryRow.expires_at < now).limit(100)).all():
            if _is_needed_for_now(session, expiry.sha256):
                expiry.expires_at = now + self._keep_seconds
                continue
            if not _is_published(session, expiry.sha256):
                self.path(expiry.sha256).unlink(missing_ok=True)
            session.delete(expiry)


def _is_published(session: Session, sha256: str) -> bool:
    return _is_result(session, sha256, ("succeeded",))


def _is_needed_for_now(session: Session, sha256: str) -> bool:
    """Whatever keeps a file past its time is listed here."""
    unfinished = select(BuildRow.id).where(BuildRow.state.in_(UNFINISHED))
    holders = [
        unfinished.where(or_(BuildRow.source_sha256 == sha256, BuildRow.workload_sha256 == sha256)),
        unfinished.join(JobRow).where(JobRow.reference_sha256 == sha256),
        select(FollowRow.name).where(FollowRow.workload_sha256 == sha256),
    ]
    is_held = session.scalar(select(or_(*(holder.exists() for holder in holders))))
    return bool(is_held) or _is_result(session, sha256, UNFINISHED)


def _is_result(session: Session, sha256: str, states: tuple[str, ...]) -> bool:
    parts = (WheelRow.sha256, WheelRow.metadata_sha256, WheelRow.symbols_sha256)
    builds = select(BuildRow.id).where(BuildRow.state.in_(states))
    of_wheel = builds.join(WheelRow).where(or_(*(part == sha256 for part in parts)))
    of_job = builds.join(JobRow).where(JobRow.report_sha256 == sha256)
    return bool(session.scalar(select(or_(of_wheel.exists(), of_job.exists()))))
