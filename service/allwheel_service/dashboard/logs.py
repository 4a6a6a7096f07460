"""Reads a job's log in the compact form that the page takes, and finds the error in it."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from sqlalchemy import select
from sqlalchemy.orm import Session

from allwheel._client.resources import JobStatus
from allwheel._client.worker_protocol import BATCH_EVENTS
from allwheel._driver.culprit import Culprit
from allwheel_service.farm import Farm
from allwheel_service.models import EventBatchRow

LINES_PER_READ = 10_000
_LINES_BEFORE, _LINES_AFTER = 2, 7
# A command stops soon after its error, and a page cannot wait for millions of lines.
_MOST_SEARCHED = 200_000


class Line(NamedTuple):
    id: int
    time: float
    kind: str
    stage: str
    level: str | None
    text: str


@dataclass(frozen=True)
class Excerpt:
    error_id: int
    lines: list[Line]
    test: str


def lines_between(session: Session, job_id: int, after: int, last: int) -> list[Line]:
    """Those that have not expired."""
    batches = select(EventBatchRow.last_id, EventBatchRow.events).where(
        EventBatchRow.job_id == job_id, EventBatchRow.last_id > after, EventBatchRow.last_id < last + BATCH_EVENTS
    )
    return [
        Line(number, *event)
        for last_id, events in session.execute(batches.order_by(EventBatchRow.last_id))
        for number, event in enumerate(events, start=last_id - len(events) + 1)
        if after < number <= last
    ]


def first_error(farm: Farm, job: JobStatus) -> Excerpt | None:
    """Within the step that failed, as levels compile side by side and an earlier attempt may have had other errors."""
    step = job.failure and (job.failure.stage, job.failure.level)
    began = next((each.started_at.timestamp() for each in job.stages if (each.stage, each.level) == step), None)
    # Stored times are rounded.
    return _search(farm, int(job.id), job.last_event_id, step, began - 0.001) if began else None


@lru_cache(maxsize=256)
def _search(farm: Farm, job_id: int, last: int, step: tuple[str, str | None], since: float) -> Excerpt | None:
    lines = (
        line
        for line in _last_lines(farm, job_id, last)
        if line.kind == "log" and (line.stage, line.level) == step and line.time >= since
    )
    culprit, found = Culprit(), None
    before: deque[Line] = deque(maxlen=_LINES_BEFORE)
    lacking = 0
    for line in lines:
        if culprit.read(line.text):
            found, lacking = Excerpt(line.id, [*before, line], culprit.test), _LINES_AFTER
        elif found and lacking:
            found.lines.append(line)
            lacking -= 1
        before.append(line)
    return found


def _last_lines(farm: Farm, job_id: int, last: int) -> Iterator[Line]:
    for after in range(max(last - _MOST_SEARCHED, 0), last, LINES_PER_READ):
        with farm.database.reading() as session:
            lines = lines_between(session, job_id, after, after + LINES_PER_READ)
        yield from lines
