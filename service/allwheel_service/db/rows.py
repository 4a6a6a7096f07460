"""Finds the row that a request names, or refuses the request."""

from packaging.utils import canonicalize_name
from sqlalchemy import select
from sqlalchemy.orm import Session

from allwheel_service.db.models import BuildRow, GroupRow, JobRow, WheelRow, WorkerRow
from allwheel_service.errors import not_found, row_id


def build_row(session: Session, build_id: str) -> BuildRow:
    row = session.get(BuildRow, row_id(build_id))
    if not row:
        raise not_found(f"build {build_id!r}", "List the builds with 'allwheel status'.")
    return row


def job_row(session: Session, job_id: str) -> JobRow:
    row = session.get(JobRow, row_id(job_id))
    if not row:
        raise not_found(f"job {job_id!r}", "A build lists its jobs.")
    return row


def wheel_row(session: Session, filename: str) -> WheelRow:
    row = session.get(WheelRow, filename) if filename.isprintable() else None
    if not row or row.published_at is None:
        raise not_found(f"published file {filename!r}", "The index at /simple/ lists them.")
    return row


def worker_row(session: Session, worker_id: str) -> WorkerRow:
    row = session.get(WorkerRow, worker_id) if worker_id.isprintable() else None
    if not row:
        raise not_found(
            f"worker {worker_id!r}", "List the workers with 'allwheel status --workers'."
        )
    return row


def published_wheels(session: Session, project: str) -> list[WheelRow]:
    """Oldest build first."""
    name = canonicalize_name(project) if project.isprintable() else ""
    wheels = select(WheelRow).where(WheelRow.project == name, WheelRow.published_at.is_not(None))
    rows = sorted(session.scalars(wheels), key=WheelRow.sort_key)
    if not rows:
        raise not_found(f"wheel of {project!r} on this farm", "Build one with 'allwheel submit'.")
    return rows


def group_row(session: Session, group_id: str) -> GroupRow:
    row = session.get(GroupRow, row_id(group_id))
    if not row:
        raise not_found(f"group {group_id!r}", "The dashboard lists the groups among the builds.")
    return row
