"""Work that the service does by itself. Each kind has a thread, so that a slow site holds up no other, and no job."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

from sqlalchemy.exc import OperationalError

from allwheel_service.builds import reports, webhook
from allwheel_service.farm import Farm
from allwheel_service.follows.checking import check_due
from allwheel_service.index import wanted
from allwheel_service.store import StoreUnavailableError

_PAUSE_SECONDS = 2
_log = logging.getLogger("allwheel.service")


@contextmanager
def running(farm: Farm, local_url: str) -> Iterator[None]:
    """Nothing waits for the threads to end: what they leave undone is done after the next start."""
    chores = {
        "webhook": partial(
            webhook.deliver_due, farm, farm.settings.public_url.rstrip("/") or local_url
        )
    }
    if farm.upstream:
        chores |= {
            "follows": partial(check_due, farm),
            "wanted": partial(wanted.record_requests, farm),
        }
    stopping = threading.Event()
    threading.Thread(
        target=_judge_earlier_wheels, args=(farm, stopping), name="verdicts", daemon=True
    ).start()
    for name, chore in chores.items():
        threading.Thread(
            target=_repeat, args=(name, chore, stopping), name=name, daemon=True
        ).start()
    try:
        yield
    finally:
        stopping.set()


def _judge_earlier_wheels(farm: Farm, stopping: threading.Event) -> None:
    while not stopping.is_set():
        with suppress(StoreUnavailableError, OperationalError):
            return reports.judge_earlier_wheels(farm)
        stopping.wait(_PAUSE_SECONDS)
    return None


def _repeat(name: str, chore: Callable[[float], None], stopping: threading.Event) -> None:
    while not stopping.wait(_PAUSE_SECONDS):
        try:
            chore(time.time())
        except OperationalError:
            pass  # The scheduler says that the database is away.
        except Exception:
            _log.exception("The thread for %s failed, and goes on", name)
