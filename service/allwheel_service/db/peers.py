"""Keeps a service from joining another on one database while they would not share files, queues and the admin token."""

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


class Company:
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

    @contextmanager
    def joined(self) -> Iterator[None]:
        """Call it with the data folder locked, and before changing anything that a running service relies on."""
        with self._database.writing() as session:
            session.execute(delete(ServiceRow).where(ServiceRow.place == self.place))
            unfit = {
                row.id: row.seen_on_clock
                for row in session.scalars(select(ServiceRow))
                if self._objection(row)
            }
            self.show_up(session, clock.now(session))
        try:
            if unfit:
                self._refuse_if_running(unfit)
            yield
        finally:
            with suppress(OperationalError), self._database.writing() as session:
                session.execute(delete(ServiceRow).where(ServiceRow.id == self._id))

    def show_up(self, session: Session, now: float) -> None:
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
        give_up_at = time.monotonic() + _SECONDS_TO_LISTEN
        while time.monotonic() < give_up_at:
            time.sleep(0.2)
            with self._database.reading() as session:
                for other in session.scalars(
                    select(ServiceRow).where(ServiceRow.id.in_(seen))
                ).all():
                    if other.seen_on_clock != seen[other.id]:
                        raise InputError(
                            f"The service at {other.place} uses this database."
                            f" {self._objection(other)}"
                        )

    def _objection(self, other: ServiceRow) -> str:
        if lacks := sorted({*self.lacks, *other.lacks}):
            return f"Stop it first, or to run both, give both the same {' and '.join(lacks)}."
        if other.store != self._store:
            return (
                f"Its ALLWHEEL_STORE_URL is {other.store}. Stop it first, or give this one the"
                " same."
            )
        return ""
