"""When files leave the store.

The database decides under its lock, and the store is asked outside it.
"""

import logging
import time

from sqlalchemy import delete, or_, select, update
from sqlalchemy.orm import Session

from allwheel_service.db.database import Database
from allwheel_service.db.models import ExpiryRow
from allwheel_service.store.backend import Backend, StoreUnavailableError, key_of
from allwheel_service.store.uses import FOR_EVER, FOR_NOW, Uses

DAY = 86400
# As a time of expiry: the file is being deleted, so that a new copy could be deleted in its place.
_LEAVING = 0
_WAIT_SECONDS = 5
_log = logging.getLogger("allwheel.store")


def renew(database: Database, sha256: str, keep_seconds: float) -> None:
    """Puts off a file's expiry. Afterwards, a file that is in the store or is put there stays."""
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


def expire(database: Database, backend: Backend, now: float, keep_seconds: float) -> None:
    """Deletes some of the files whose time is up and that nothing needs.

    It deletes only files that the database knows, so that a wrong or restored database cannot empty
    the store.
    """
    due = (
        select(ExpiryRow)
        .where(ExpiryRow.expires_at < now)
        .order_by(ExpiryRow.expires_at)
        .limit(100)
    )
    leaving = []
    with database.writing() as session:
        for expiry in session.scalars(due).all():
            if _is_used(session, expiry.sha256, FOR_NOW):
                expiry.expires_at = now + keep_seconds
            elif _is_used(session, expiry.sha256, FOR_EVER):
                session.delete(expiry)
            else:
                expiry.expires_at = _LEAVING
                leaving.append(expiry.sha256)
    # Those that failed before come last, since a store that goes silent on one refuses the next for
    # a moment.
    for sha256 in reversed(leaving):
        is_its_row = (ExpiryRow.sha256 == sha256) & (ExpiryRow.expires_at == _LEAVING)
        try:
            backend.delete(key_of(sha256))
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


def _is_used(session: Session, sha256: str, uses: Uses) -> bool:
    found = (query.where(query.selected_columns[1] == sha256).exists() for query in uses.values())
    return bool(session.scalar(select(or_(*found))))
