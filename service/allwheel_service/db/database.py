"""Connections and transactions, the same on SQLite and PostgreSQL."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Engine, Executable, create_engine, event, make_url, text
from sqlalchemy.exc import ArgumentError, DatabaseError
from sqlalchemy.orm import Session

from allwheel._errors import InputError, UnavailableError
from allwheel_service.db.locks import Locks

# The timeout frees the lock from a service whose machine died. The key is any number that is ours.
_POSTGRESQL_LOCK = (
    "BEGIN; SELECT set_config('idle_in_transaction_session_timeout', '60s', true),"
    " pg_advisory_xact_lock(1634495607)"
)


class Database:
    """The farm's database. Reads take no lock, and writes take turns."""

    def __init__(self, url: str) -> None:
        parsed = _parse(url)
        self._writer = threading.Lock()
        if parsed.get_backend_name() == "sqlite":
            self.engine = _sqlite(parsed)
            self.locks = Locks(None)
        else:
            # As on SQLite, only `writing` begins a transaction, which saves each read two round
            # trips.
            self.engine = _postgresql(parsed, pool_size=10, isolation_level="AUTOCOMMIT")
            # With connections of their own, since whoever holds one goes on to need another.
            for_locks = _postgresql(parsed, pool_size=4)
            event.listen(self.engine, "engine_disposed", lambda _: for_locks.dispose())
            self.locks = Locks(for_locks)

    def reading(self) -> Session:
        """A session without a transaction, for a `with` block."""
        return Session(self.engine)

    @contextmanager
    def writing(self) -> Iterator[Session]:
        """A transaction that runs alone, so that it can read, decide and write without a race.

        A farm changes state a few times a second. Do nothing slow in here.
        """
        with self._writer, Session(self.engine, expire_on_commit=False) as session, session.begin():
            session.execute(
                text("BEGIN IMMEDIATE" if self.engine.name == "sqlite" else _POSTGRESQL_LOCK)
            )
            yield session

    def apply(self, statement: Executable, **values: object) -> Any:
        """Changes one row without the lock, where no other write depends on the order.

        Returns its value, or None.
        """
        with self.engine.connect() as connection:
            return connection.execute(statement, values).scalar_one_or_none()

    def migrate(self, revision: str = "head") -> None:
        """Brings the tables up to date, or only as far as `revision`."""
        from alembic import command, config, util

        settings = config.Config()
        settings.set_main_option(
            "script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%")
        )
        try:
            with self.writing() as session:
                settings.attributes["connection"] = session.connection()
                command.upgrade(settings, revision)
        except util.CommandError as error:
            raise InputError(
                f"The database was written by a newer Allwheel ({error}). Upgrade, or restore a"
                " backup."
            ) from None
        except DatabaseError as error:
            raise UnavailableError(
                f"Cannot use the database at {self.engine.url}: {error.orig}\nStart it, or check"
                " ALLWHEEL_DATABASE_URL."
            ) from None


def _parse(url: str) -> URL:
    advice = (
        "ALLWHEEL_DATABASE_URL is not valid. Write it like postgresql://USER:PASSWORD@HOST/NAME."
    )
    try:
        parsed = make_url(url)
    except (ArgumentError, ValueError):
        raise InputError(advice) from None
    if parsed.get_backend_name() in ("postgres", "postgresql"):
        return parsed.set(drivername="postgresql+psycopg")
    if parsed.get_backend_name() != "sqlite":
        raise InputError(advice)
    return parsed


def _postgresql(url: URL, **options: Any) -> Engine:
    # A prepared statement can keep one plan for all values, and few builds are in most states.
    arguments = {"connect_timeout": 5, "prepare_threshold": None}
    return create_engine(
        url, pool_pre_ping=True, hide_parameters=True, connect_args=arguments, **options
    )


def _sqlite(url: URL) -> Engine:
    engine = create_engine(url, pool_size=10, hide_parameters=True, connect_args={"timeout": 30})

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _record: object) -> None:
        # It holds the signing key, and its folder may be open to others. SQLite gives the files
        # that it makes beside it the same mode.
        with suppress(OSError):
            Path(f"{url.database}").chmod(0o600)
        # The driver would begin a transaction only at its first write, after the reads that decided
        # it.
        connection.isolation_level = None
        for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON"):
            connection.execute(f"PRAGMA {pragma}")

    return engine
