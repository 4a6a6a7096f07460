"""Keeps the table of workers as they start, run and stop."""

import time

from sqlalchemy import Select, bindparam, select, update
from sqlalchemy.orm import Session

from allwheel._api.workers import Presence
from allwheel_service.db import clock
from allwheel_service.db.models import JobRow, WorkerRow
from allwheel_service.farm import Farm
from allwheel_service.scheduling import jobs
from allwheel_service.store import DAY

_STILL_THERE = (
    update(WorkerRow)
    .where(WorkerRow.id == bindparam("worker"))
    .values(last_seen_at=bindparam("at"), seen_on_clock=clock.NOW, stopped=False)
    .returning(WorkerRow.retired)
)


def running_on(worker_id: str) -> Select[JobRow]:
    return select(JobRow).where(JobRow.state == "running", JobRow.worker_id == worker_id)


def record_presence(farm: Farm, worker_id: str, presence: Presence) -> bool:
    """Notes what a worker says of itself. Returns whether it is retired."""
    if presence.phase == "running":
        # Every worker says this every few seconds, so it neither takes the database's lock nor
        # wakes the scheduler.
        retired = farm.database.apply(_STILL_THERE, worker=worker_id, at=time.time())
        if retired is not None:
            return bool(retired)
    return _register(farm, worker_id, presence)


def _register(farm: Farm, worker_id: str, presence: Presence) -> bool:
    """Stores the worker's row, and takes back the jobs of one that starts or has stopped."""
    with farm.changing() as session:
        known = session.get(WorkerRow, worker_id)
        retired = bool(known and known.retired and presence.phase != "starting")
        row = WorkerRow(
            id=worker_id,
            last_seen_at=time.time(),
            seen_on_clock=clock.now(session),
            stopped=presence.phase == "stopped",
            retired=retired,
            **presence.model_dump(exclude={"phase"}),
        )
        worker = session.merge(row)
        if presence.phase != "running":
            for job in session.scalars(running_on(worker_id)).all():
                reason = f"The worker {worker.name} ended while it ran the job."
                jobs.lose(session, farm.settings, job, reason)
            _forget_replaced(session, worker, farm.settings.lease_seconds)
    return retired


def _forget_replaced(session: Session, worker: WorkerRow, lease_seconds: float) -> None:
    """Deletes long-gone workers, which would pile up where each lives for one job.

    One of each kind stays, so that its levels stay known.
    """
    is_offline = WorkerRow.stopped | (
        WorkerRow.seen_on_clock < worker.seen_on_clock - lease_seconds
    )
    gone = select(WorkerRow).where(is_offline, WorkerRow.last_seen_at < time.time() - DAY)
    for old in session.scalars(gone).all():
        is_alike = (old.arch, old.levels) == (worker.arch, worker.levels)
        if old.retired or (is_alike and not worker.retired):
            session.delete(old)
