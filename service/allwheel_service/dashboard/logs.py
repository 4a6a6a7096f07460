"""Reads a job's log in the compact form that the page takes, and finds the error in it."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from typing import Any, NamedTuple

from sqlalchemy import Select, Text, cast, select
from sqlalchemy.orm import Session

from allwheel._api.builds import JobStatus
from allwheel._api.workers import BATCH_EVENTS
from allwheel._driver.culprit import Culprit
from allwheel_service.db.models import EventBatchRow
from allwheel_service.farm import Farm

LINES_PER_READ = 10_000
_LINES_BEFORE, _LINES_AFTER = 2, 7
# A command stops soon after its error, and a page cannot wait for a whole log. Both are in characters.
_MOST_SEARCHED, _COST_OF_A_LINE = 4 * 2**20, 40
_BATCHES_PER_READ = 8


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
    batches = _batches(job_id).where(
        EventBatchRow.last_id > after, EventBatchRow.last_id < last + BATCH_EVENTS
    )
    rows = session.execute(batches.order_by(EventBatchRow.last_id))
    return [line for batch in rows for line in _numbered(*batch) if after < line.id <= last]


def first_error(farm: Farm, job: JobStatus) -> Excerpt | None:
    """Within the step that failed, as levels compile side by side and an earlier attempt may have had other errors."""
    step = job.failure and (job.failure.stage, job.failure.level)
    began = next(
        (each.started_at.timestamp() for each in job.stages if (each.stage, each.level) == step),
        None,
    )
    # Stored times are rounded.
    return _search(farm, int(job.id), job.last_event_id, step, began - 0.001) if began else None


@lru_cache(maxsize=256)
def _search(
    farm: Farm, job_id: int, last: int, step: tuple[str, str | None], since: float
) -> Excerpt | None:
    lines = (
        line
        for line in _last_lines(farm, job_id, last, step[1])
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


def _last_lines(farm: Farm, job_id: int, last: int, level: str | None) -> Iterator[Line]:
    wanted = _batches(job_id)
    if level:
        # Another level may have printed much more since. The database skips that far faster than we could.
        wanted = wanted.where(
            cast(EventBatchRow.events, Text).contains(f'"{level}"', autoescape=True)
        )
    pieces: list[list[Line]] = []
    size = 0
    while size < _MOST_SEARCHED:
        newest = wanted.where(EventBatchRow.last_id <= last).order_by(EventBatchRow.last_id.desc())
        with farm.database.reading() as session:
            batches = [
                _numbered(*batch) for batch in session.execute(newest.limit(_BATCHES_PER_READ))
            ]
        if not batches:
            break
        pieces += batches
        size += sum(len(line.text) + _COST_OF_A_LINE for lines in batches for line in lines)
        last = batches[-1][0].id - 1
    return chain.from_iterable(reversed(pieces))


def _batches(job_id: int) -> Select[int, list[Any]]:
    return select(EventBatchRow.last_id, EventBatchRow.events).where(EventBatchRow.job_id == job_id)


def _numbered(last_id: int, events: list[Any]) -> list[Line]:
    return [
        Line(number, *event) for number, event in enumerate(events, start=last_id - len(events) + 1)
    ]
