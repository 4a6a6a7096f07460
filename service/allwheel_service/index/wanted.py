"""The compiled packages that installers have asked for, and that the farm does not follow."""

from datetime import UTC, datetime
from itertools import islice

from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session

from allwheel._api.upstream import Wanted
from allwheel_service import names
from allwheel_service.db.models import FollowRow, WantedRow
from allwheel_service.farm import Farm
from allwheel_service.store import DAY
from allwheel_service.upstream.pages import Release

# Any reader can add a row, by asking for a page.
_MOST_ROWS = 2000


def record_requests(farm: Farm, now: float) -> None:
    asked = [(page, page.newest, count) for page, count in names.upstream_of(farm).demand.take()]
    if not asked:
        return
    with farm.database.writing() as session:
        session.execute(
            delete(WantedRow).where(WantedRow.asked_at < now - farm.settings.keep_files_days * DAY)
        )
        for page, newest, count in asked:
            # An installer has been shown something new, so its follow need not wait for its turn.
            has_changed = (FollowRow.name == page.name) & (FollowRow.page_digest != page.digest)
            session.execute(update(FollowRow).where(has_changed).values(due_at=0))
            row = session.get(WantedRow, page.name)
            if newest and _may_be_compiled(newest):
                total = count + (row.requests if row else 0)
                facts = {"version": newest.version, "has_wheels": bool(newest.wheels)}
                session.merge(WantedRow(name=page.name, requests=total, asked_at=now, **facts))
            elif row:
                session.delete(row)
        kept = (
            select(WantedRow.name)
            .order_by(WantedRow.requests.desc(), WantedRow.asked_at.desc())
            .limit(_MOST_ROWS)
        )
        session.execute(delete(WantedRow).where(WantedRow.name.not_in(kept)))


def _may_be_compiled(release: Release) -> bool:
    return bool(release.sdist) and (release.has_linux_wheel or not release.wheels)


def most_wanted(farm: Farm, session: Session, limit: int) -> list[Wanted]:
    unfollowed = select(WantedRow).where(WantedRow.name.not_in(select(FollowRow.name)))
    rows = session.scalars(unfollowed.order_by(WantedRow.requests.desc(), WantedRow.name)).all()
    mixed = (
        row
        for row in rows
        if not ((known := names.stored_standing(farm, session, row.name)) and known.private)
    )
    return [
        Wanted(
            name=row.name,
            version=row.version,
            has_wheels=row.has_wheels,
            requests=row.requests,
            asked_at=datetime.fromtimestamp(row.asked_at, UTC),
        )
        for row in islice(mixed, limit)
    ]
