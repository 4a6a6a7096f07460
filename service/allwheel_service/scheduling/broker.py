"""The service's side of the broker. A message holds a job's id and nothing else."""

import sqlite3
from contextlib import closing

from celery import Celery
from kombu import Connection

from allwheel._api.workers import (
    BUILD_TASK,
    EMBEDDED_BROKER,
    celery_settings,
    embedded_broker_file,
    queue_name,
)
from allwheel._cpu.levels import LEVELS
from allwheel._errors import InputError


class Broker:
    """The connection to Redis or the embedded broker.

    It is for one thread at a time, apart from `tidy`.
    """

    def __init__(self, url: str) -> None:
        if not url.startswith((EMBEDDED_BROKER, "redis://", "rediss://", "redis+socket://")):
            raise InputError(
                "ALLWHEEL_BROKER_URL is not valid. Write it like redis://:PASSWORD@HOST:6379/0."
            )
        self._file = embedded_broker_file(url) if url.startswith(EMBEDDED_BROKER) else None
        self._celery = Celery("allwheel", set_as_current=False)
        self._celery.conf.update(celery_settings(url))
        self._connection: Connection | None = None

    def prepare(self) -> None:
        """Makes the embedded broker's tables and queues, before workers race to do so."""
        if self._file:
            with closing(sqlite3.connect(self._file)) as connection:
                connection.execute("PRAGMA journal_mode=WAL")
            for level in LEVELS:
                for emulated in (False, True):
                    # Asking for a queue makes it.
                    self.length_of(queue_name(level.name, emulated=emulated))
            self.disconnect()

    def send(self, job_id: int, queue: str) -> None:
        self._celery.send_task(
            BUILD_TASK, (job_id,), queue=queue, connection=self._connected(), ignore_result=True
        )

    def length_of(self, queue: str) -> int:
        return int(self._connected().default_channel.queue_declare(queue).message_count)  # type: ignore[attr-defined]

    def check(self) -> None:
        """Raises if the broker does not answer."""
        if not self._file:
            self._connected().default_channel.client.ping()  # type: ignore[attr-defined]

    def tidy(self) -> None:
        """Deletes the embedded broker's delivered messages, which kombu keeps for ever."""
        if self._file:
            with closing(sqlite3.connect(self._file, timeout=30)) as connection, connection:
                connection.execute("DELETE FROM kombu_message WHERE NOT visible")

    def disconnect(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            connection.collect()

    def _connected(self) -> Connection:
        if not self._connection:
            self._connection = self._celery.connection_for_write()
        return self._connection.ensure_connection(max_retries=0)
