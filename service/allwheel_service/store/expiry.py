"""When files leave the store. The database decides under its lock, and the store is asked outside it."""

import logging
import time
from collections.abc import Callable

from sqlalchemy import delete, or_, select, update
from sqlalchemy.orm import Session

from allwheel._api.builds import UNFINISHED
from allwheel_service.db.database import Database
from allwheel_service.db.models import BuildRow, ExpiryRow, FollowRow, JobRow, WheelRow
from allwheel_service.store.backend import StoreUnavailableError

DAY = 86400
# As a time of expiry: the file is being deleted, so that a new copy could be deleted in its place.
_LEAVING = 0
_WAIT_SECONDS = 5
_log = logging.getLogger("allwheel.store")


def renew(database: Database, sha256: str, keep_seconds: float) -> None:
    """Afterwards, a file that is in the store or is put there stays."""
    give_up_at = time.monotonic() + _WAIT_SECONDS
    while time.monotonic() < give_up_at:
        with database.writing() as session:
            expiry = session.get(ExpiryRow, sha256) or ExpiryRow(sha256=sha256)
            if expiry.expires_at != _LEAVING:
                expiry.expires_at = time.time() + keep_seconds
                session.add(expiry)
                return
        time.sleep(0.2)
    raise StoreUnavailableError(f"An expired copy of {sha256} is still being deleted.")


def expire(
    database: Database, now: float, keep_seconds: float, remove: Callable[[str], None]
) -> None:
    """Deletes only files that the database knows, so that a wrong or restored database cannot empty the store."""
    due = (
        select(ExpiryRow)
        .where(ExpiryRow.expires_at < now)
        .order_by(ExpiryRow.expires_at)
        .limit(100)
    )
    leaving = []
    with database.writing() as session:
        for expiry in session.scalars(due).all():
            if _is_needed_for_now(session, expiry.sha256):
                expiry.expires_at = now + keep_seconds
            elif _is_published(session, expiry.sha256):
                session.delete(expiry)
            else:
                expiry.expires_at = _LEAVING
                leaving.append(expiry.sha256)
    # Those that failed before come last, since a store that goes silent on one refuses the next for a moment.
    for sha256 in reversed(leaving):
        is_its_row = (ExpiryRow.sha256 == sha256) & (ExpiryRow.expires_at == _LEAVING)
        try:
            remove(sha256)
        except StoreUnavailableError as error:
            _log.warning("The expired file %s stays for now. %s", sha256, error.detail)
            # Without a clear refusal it may still be deleted, so it stays marked.
            if error.is_refusal:
                with database.writing() as session:
                    session.execute(
                        update(ExpiryRow).where(is_its_row).values(expires_at=now + DAY)
                    )
        else:
            with database.writing() as session:
                session.execute(delete(ExpiryRow).where(is_its_row))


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
