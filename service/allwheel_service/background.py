"""Work that the service does by itself.

Each kind has a thread, so that a slow site holds up no other, and no job.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from allwheel_service import webhook
from allwheel_service.builds import reports
from allwheel_service.farm import Farm
from allwheel_service.follows import wanted
from allwheel_service.follows.checking import check_due
from allwheel_service.scheduling.periodic import repeat

_PAUSE_SECONDS = 2
# This leaves some of the follows' ten locks to those who change a follow.
_FOLLOWS_AT_ONCE = 8


@contextmanager
def running(farm: Farm, local_url: str) -> Iterator[None]:
    """Runs the background work for the block."""
    stopping = threading.Event()
    start = partial(repeat, pause=_PAUSE_SECONDS, stopping=stopping)
    start("verdicts", lambda _now: reports.judge_earlier_wheels(farm), once=True)
    base_url = farm.settings.public_url.rstrip("/") or local_url
    start("webhook", partial(webhook.deliver_due, farm, base_url))
    if farm.upstream:
        # Each passes over a follow that another is at, so a slow download holds up only its own.
        for _ in range(_FOLLOWS_AT_ONCE):
            start("follows", partial(check_due, farm))
        start("wanted", partial(wanted.record_requests, farm))
    try:
        yield
    finally:
        stopping.set()
