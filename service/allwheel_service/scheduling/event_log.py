"""Each job's stored events, and the state of its stages, which follows from them."""

import time
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from allwheel._api.builds import JobEvent
from allwheel._api.workers import BATCH_EVENTS, Heartbeat, SentEvent
from allwheel_service.db.models import EventBatchRow, JobRow

_STAGE_STATES = {"started": "running", "passed": "passed", "failed": "failed", "skipped": "skipped"}
_MOST_STAGES = 200
_BYTES_BESIDE_TEXT = 40
_BATCHES_PER_READ = 20


class Line(NamedTuple):
    """A stored event, with its number in the job's log."""

    id: int
    time: float
    kind: str
    stage: str
    level: str | None
    text: str


def numbered(batch: EventBatchRow) -> list[Line]:
    first = batch.last_id - len(batch.events) + 1
    return [Line(number, *event) for number, event in enumerate(batch.events, first)]


def batches_of(job_id: int) -> Select[EventBatchRow]:
    return select(EventBatchRow).where(EventBatchRow.job_id == job_id)


def lines_between(session: Session, job_id: int, after: int, last: int) -> list[Line]:
    """The lines with an id above `after` and up to `last` that have not expired."""
    batches = batches_of(job_id).where(
        EventBatchRow.last_id > after, EventBatchRow.last_id < last + BATCH_EVENTS
    )
    rows = session.scalars(batches.order_by(EventBatchRow.last_id))
    return [line for batch in rows for line in numbered(batch) if after < line.id <= last]


def record(session: Session, job: JobRow, heartbeat: Heartbeat, log_limit: int) -> None:
    """Stores the events that are new: a worker sends a batch again if it got no reply."""
    fresh = heartbeat.events[max(job.attempt_events - heartbeat.sent_before, 0) :]
    job.attempt_events += len(fresh)
    for event in fresh:
        if event.kind in _STAGE_STATES:
            _update_stage(job, event)
    # The worker ends a job at its own limit. This one guards the database, also from millions of
    # empty lines.
    if job.attempt_log_size <= 2 * log_limit:
        job.attempt_log_size += sum(len(event.text) + _BYTES_BESIDE_TEXT for event in fresh)
        _append(session, job, fresh)
        if job.attempt_log_size > 2 * log_limit:
            note(
                session,
                job,
                "The rest of this log is not kept: it is past the service's ALLWHEEL_LOG_LIMIT.",
            )


def note(session: Session, job: JobRow, text: str) -> None:
    """Adds a line of the farm's own to a job's log."""
    _append(
        session,
        job,
        [SentEvent(time=time.time(), kind="note", stage="farm", level=None, text=text)],
    )


def last_note(session: Session, job: JobRow) -> str | None:
    """What the farm said last, if nothing has come since and it has not expired."""
    batch = session.get(EventBatchRow, (job.id, job.last_event_id)) if job.last_event_id else None
    return str(batch.events[-1][-1]) if batch and batch.events[-1][1] == "note" else None


def stop_stages(job: JobRow) -> None:
    """Ends the stages that were running. The one that the job's failure names has failed."""
    failed = job.failure and (job.failure.get("stage"), job.failure.get("level"))
    # Copies, since the column notices only a new value.
    stages = list(map(dict, job.stages))
    for stage in stages:
        if stage["state"] == "running":
            stage["state"] = "failed" if (stage["stage"], stage["level"]) == failed else "stopped"
    job.stages = stages


def events_after(session: Session, job_id: int, after: int, limit: int = 5000) -> list[JobEvent]:
    """Some of the events whose id is above `after`, in order. Empty if there are no more."""
    batches = batches_of(job_id).where(EventBatchRow.last_id > after)
    rows = session.scalars(batches.order_by(EventBatchRow.last_id).limit(_BATCHES_PER_READ)).all()
    lines = (line for batch in rows for line in numbered(batch) if line.id > after)
    return [JobEvent(**line._asdict()) for line in islice(lines, limit)]


def _append(session: Session, job: JobRow, events: Sequence[SentEvent]) -> None:
    if events:
        job.last_event_id += len(events)
        rows = [
            [round(event.time, 3), event.kind, event.stage, event.level, event.text]
            for event in events
        ]
        session.add(
            EventBatchRow(
                job_id=job.id, last_id=job.last_event_id, created_at=time.time(), events=rows
            )
        )


def _update_stage(job: JobRow, event: SentEvent) -> None:
    stages = {(stage["stage"], stage["level"]): stage for stage in job.stages}
    key = (event.stage, event.level)
    started_at = stages[key]["started_at"] if key in stages else event.time
    stages[key] = {
        "stage": event.stage,
        "level": event.level,
        "state": _STAGE_STATES[event.kind],
        "started_at": started_at,
        "seconds": None if event.kind == "started" else round(event.time - started_at, 3),
        "text": event.text[:500],
    }
    job.stages = list(stages.values())[:_MOST_STAGES]
