"""Runs a task again and again, on a thread of its own."""

import logging
import threading
import time
from collections.abc import Callable

from sqlalchemy.exc import OperationalError

from allwheel_service.store import StoreUnavailableError

_log = logging.getLogger("allwheel.service")


def repeat(
    name: str,
    task: Callable[[float], None],
    pause: float,
    stopping: threading.Event,
    *,
    once: bool = False,
) -> None:
    """Calls `task` with the time until `stopping` is set or, with `once`, until it succeeds.

    Nothing waits for the thread to end: what it leaves undone is done after the next start.
    """

    def run() -> None:
        while not stopping.is_set():
            try:
                task(time.time())
                if once:
                    return
            except (OperationalError, StoreUnavailableError):
                pass  # The scheduler reports an outage of the database or the store.
            except Exception:
                _log.exception("The thread for %s failed, and goes on", name)
            stopping.wait(pause)

    threading.Thread(target=run, name=name, daemon=True).start()
