"""Named locks for work that only one of a farm's services may do at a time.

They are for work that is too slow for a transaction.
"""

import hashlib
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress

from sqlalchemy import Connection, Engine, text
from sqlalchemy.exc import DBAPIError

from allwheel._threads import running_beside

# PostgreSQL frees a lock at once when its holder ends, and after this long if it, or its machine,
# goes silent.
SILENCE_SECONDS = 15

_TIMEOUT = "set_config('idle_in_transaction_session_timeout', :milliseconds, true)"
_TAKE = text(f"SELECT true, pg_advisory_xact_lock(:key), {_TIMEOUT}")
_TAKE_IF_FREE = text(f"SELECT pg_try_advisory_xact_lock(:key), {_TIMEOUT}")


class Locks:
    """Locks by name, across threads and, on PostgreSQL, across services.

    A holder that was frozen can wake without its lock. Whatever must never happen twice needs a
    transaction too.
    """

    def __init__(self, engine: Engine | None) -> None:
        """Without an engine, as on SQLite, this process is the only service."""
        self._engine = engine
        self._in_process: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)

    @contextmanager
    def holding(self, name: str, *, wait: bool = True) -> Iterator[bool]:
        """Yields whether it got the lock, which with `wait` it always has."""
        with ExitStack() as stack:
            is_held = self._in_process[name].acquire(blocking=wait)
            if is_held:
                stack.callback(self._in_process[name].release)
            if is_held and self._engine:
                connection = self._engine.connect()
                stack.callback(_release, connection)
                key = int.from_bytes(
                    hashlib.sha256(f"allwheel {name}".encode()).digest()[:8], signed=True
                )
                values = {"key": key, "milliseconds": str(int(SILENCE_SECONDS * 1000))}
                is_held = connection.scalar(_TAKE if wait else _TAKE_IF_FREE, values)
                stack.enter_context(_kept_alive(connection))
            yield is_held


def _release(connection: Connection) -> None:
    # If the connection is lost, so is the lock.
    with suppress(DBAPIError):
        connection.rollback()
    connection.close()


def _kept_alive(connection: Connection) -> AbstractContextManager[None]:
    """Keeps the connection busy for the block, so that PostgreSQL sees that its holder lives."""

    def speak(done: threading.Event) -> None:
        with suppress(DBAPIError):
            while not done.wait(SILENCE_SECONDS / 5):
                connection.execute(text("SELECT 1"))

    return running_beside("lock", speak)
