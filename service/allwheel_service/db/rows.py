"""Finds the row that a request names, or refuses the request."""

from collections.abc import Callable
from typing import TypeVar

from packaging.utils import canonicalize_name
from sqlalchemy import select
from sqlalchemy.orm import Session

from allwheel_service.db.models import (
    IS_PUBLISHED,
    BuildRow,
    FollowRow,
    GroupRow,
    JobRow,
    TokenRow,
    WheelRow,
    WorkerRow,
)
from allwheel_service.errors import not_found

_Row = TypeVar("_Row")


def row_id(text: str) -> int:
    """The number that an id stands for, or one that no row has."""
    return int(text) if text.isascii() and text.isdigit() and len(text) < 10 else 0


def row_name(text: str) -> str:
    """`text`, or a name that no row has if the database would choke on it, as on a NUL."""
    return text if text.isprintable() else ""


def _finder(
    table: type[_Row], noun: str, advice: str, as_key: Callable[[str], object] = row_id
) -> Callable[[Session, str], _Row]:
    def find(session: Session, key: str) -> _Row:
        if row := session.get(table, as_key(key)):
            return row
        raise not_found(f"{noun} {key!r}", advice)

    return find


build_row = _finder(BuildRow, "build", "List the builds with 'allwheel status'.")
job_row = _finder(JobRow, "job", "A build lists its jobs.")
group_row = _finder(GroupRow, "group", "The dashboard lists the groups among the builds.")
token_row = _finder(TokenRow, "token", "List the tokens with 'allwheel token list'.")
worker_row = _finder(
    WorkerRow, "worker", "List the workers with 'allwheel status --workers'.", row_name
)
follow_row = _finder(FollowRow, "follow of", "Check the name, or follow it first.", row_name)


def wheel_row(session: Session, filename: str) -> WheelRow:
    """The published wheel of this name."""
    row = session.get(WheelRow, row_name(filename))
    if not row or row.published_at is None:
        raise not_found(f"published file {filename!r}", "The index at /simple/ lists them.")
    return row


def published_wheels(session: Session, project: str) -> list[WheelRow]:
    """A project's published wheels, oldest build first."""
    name = canonicalize_name(row_name(project))
    wheels = select(WheelRow).where(WheelRow.project == name, IS_PUBLISHED)
    if rows := sorted(session.scalars(wheels), key=WheelRow.sort_key):
        return rows
    raise not_found(f"wheel of {project!r} on this farm", "Build one with 'allwheel submit'.")
