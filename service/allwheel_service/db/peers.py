"""The services that share one database.

They must share the store, the broker and the admin token too, or they would split the farm.
"""

import secrets
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from sqlalchemy import delete, select
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import Session

from allwheel._errors import InputError
from allwheel_service.db import clock
from allwheel_service.db.database import Database
from allwheel_service.db.models import ServiceRow
from allwheel_service.settings import ServiceSettings

# A service that runs says so every second.
_SECONDS_TO_LISTEN = 4


class ServiceRegistry:
    """This service's entry in the table of running services."""

    def __init__(self, settings: ServiceSettings, database: Database) -> None:
        self._database = database
        self._lease_seconds = settings.lease_seconds
        self._id = secrets.token_hex(8)
        self.place = f"{socket.gethostname()}:{settings.data_dir.resolve()}"
        self._store = settings.store_url.strip().rstrip("/")
        needed = {
            "STORE_URL": self._store,
            "BROKER_URL": settings.broker_url,
            "ADMIN_TOKEN": settings.admin_token,
        }
        self.lacks = [f"ALLWHEEL_{name}" for name, value in needed.items() if not value]
        """The unset variables that keep it from running beside another service."""

    @contextmanager
    def joined(self) -> Iterator[None]:
        """Enters this service for the block, or refuses if it conflicts with a running one.

        Call it with the data folder locked, and before changing anything that a running service
        relies on.
        """
        with self._database.writing() as session:
            session.execute(delete(ServiceRow).where(ServiceRow.place == self.place))
            conflicting = {
                row.id: row.seen_on_clock
                for row in session.scalars(select(ServiceRow))
                if self._conflict_with(row)
            }
            self.record_presence(session, clock.now(session))
        try:
            if conflicting:
                self._refuse_if_running(conflicting)
            yield
        finally:
            with suppress(OperationalError), self._database.writing() as session:
                session.execute(delete(ServiceRow).where(ServiceRow.id == self._id))

    def record_presence(self, session: Session, now: float) -> None:
        """Says that this service still runs, and forgets those that have gone silent."""
        session.merge(
            ServiceRow(
                id=self._id,
                place=self.place,
                store=self._store,
                lacks=self.lacks,
                seen_on_clock=now,
            )
        )
        session.execute(
            delete(ServiceRow).where(ServiceRow.seen_on_clock < now - self._lease_seconds)
        )

    def _refuse_if_running(self, seen: dict[str, float]) -> None:
        """Waits for a sign of life from the services in `seen`, which may have been killed."""
        give_up_at = time.monotonic() + _SECONDS_TO_LISTEN
        while time.monotonic() < give_up_at:
            time.sleep(0.2)
            with self._database.reading() as session:
                others = session.scalars(select(ServiceRow).where(ServiceRow.id.in_(seen))).all()
            for other in others:
                if other.seen_on_clock != seen[other.id]:
                    advice = self._conflict_with(other)
                    raise InputError(f"The service at {other.place} uses this database. {advice}")

    def _conflict_with(self, other: ServiceRow) -> str:
        """Advice on why the two cannot run together. Empty if they can."""
        if lacks := sorted({*self.lacks, *other.lacks}):
            return f"Stop it first, or to run both, give both the same {' and '.join(lacks)}."
        if other.store != self._store:
            return (
                f"Its ALLWHEEL_STORE_URL is {other.store}. Stop it first, or give this one the"
                " same."
            )
        return ""
