"""The parts that every request and the scheduler share."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy.orm import Session

from allwheel._errors import InputError
from allwheel_service.db.database import Database
from allwheel_service.db.peers import ServiceRegistry
from allwheel_service.settings import ServiceSettings
from allwheel_service.store import Store
from allwheel_service.store.places import backend_for
from allwheel_service.upstream.cache import Upstream


class Farm:
    """One service's settings, database, store and upstream."""

    def __init__(self, settings: ServiceSettings) -> None:
        self.settings = settings
        self.database = Database(settings.database)
        try:
            settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
            backend = backend_for(settings, "store")
            self.store = Store(
                backend, self.database, settings.data_dir / "scratch", settings.keep_files_days
            )
            url = settings.upstream_url
            self.upstream = (
                Upstream(settings, url.get_secret_value(), self.store.scratch) if url else None
            )
        except OSError as error:
            raise InputError(
                f"Cannot use the data folder ({error}). Name another with --data."
            ) from None
        self.registry = ServiceRegistry(settings, self.database)
        self.changed = threading.Event()
        """Wakes the scheduler."""
        self.broker_answers = True

    @contextmanager
    def changing(self) -> Iterator[Session]:
        """A transaction that may leave a job to send, and so wakes the scheduler at its end."""
        with self.database.writing() as session:
            yield session
        self.changed.set()
