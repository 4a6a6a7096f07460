"""Finds the first error in a failed job's log."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain

from sqlalchemy import Text, cast

from allwheel._api.builds import JobStatus
from allwheel._driver.culprit import Culprit
from allwheel_service.db.models import EventBatchRow
from allwheel_service.farm import Farm
from allwheel_service.scheduling.event_log import Line, batches_of, numbered

_LINES_BEFORE, _LINES_AFTER = 3, 7
# A command stops soon after its error, and a page cannot wait for a whole log. Both are in
# characters.
_MOST_SEARCHED, _COST_OF_A_LINE = 4 * 2**20, 40
_BATCHES_PER_READ = 8


@dataclass(frozen=True)
class Excerpt:
    """An error with the lines around it, and the test that it is from, if any."""

    error_id: int
    lines: list[Line]
    test: str


def first_error(farm: Farm, job: JobStatus) -> Excerpt | None:
    """The first error within the step that failed.

    Levels compile side by side, and an earlier attempt may have had other errors.
    """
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
    """The end of a job's log, up to the line `last`, in order."""
    wanted = batches_of(job_id)
    if level:
        # Another level may have printed much more since. The database skips that far faster than we
        # could.
        wanted = wanted.where(
            cast(EventBatchRow.events, Text).contains(f'"{level}"', autoescape=True)
        )
    pieces: list[list[Line]] = []
    size = 0
    while size < _MOST_SEARCHED:
        newest = wanted.where(EventBatchRow.last_id <= last).order_by(EventBatchRow.last_id.desc())
        with farm.database.reading() as session:
            batches = list(map(numbered, session.scalars(newest.limit(_BATCHES_PER_READ))))
        if not batches:
            break
        pieces += batches
        size += sum(len(line.text) + _COST_OF_A_LINE for lines in batches for line in lines)
        last = batches[-1][0].id - 1
    return chain.from_iterable(reversed(pieces))
