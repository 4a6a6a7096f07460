"""The compiled packages that installers have asked for, and that the farm does not follow."""

from itertools import islice

from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session

from allwheel._advice.rules import Advice
from allwheel._api.upstream import Wanted
from allwheel._fetch.pages import Release
from allwheel_service import names
from allwheel_service.db.models import FollowRow, WantedRow
from allwheel_service.farm import Farm
from allwheel_service.store import DAY
from allwheel_service.views import Views, as_resource

# Any reader can add a row, by asking for a page.
_MOST_ROWS = 2000


def record_requests(farm: Farm, now: float) -> None:
    """Adds the requests that were counted in memory to the database."""
    asked = [(page, page.newest, count) for page, count in names.upstream_of(farm).take_requests()]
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
            if newest and _may_be_compiled(newest):
                row = _row_for(session, newest, now)
                row.requests, row.asked_at = row.requests + count, now
            else:
                session.execute(delete(WantedRow).where(WantedRow.name == page.name))
        kept = (
            select(WantedRow.name)
            .order_by(WantedRow.requests.desc(), WantedRow.asked_at.desc())
            .limit(_MOST_ROWS)
        )
        session.execute(delete(WantedRow).where(WantedRow.name.not_in(kept)))


def record_advice(farm: Farm, newest: Release, advice: Advice, now: float) -> None:
    if not _may_be_compiled(newest):
        return
    with farm.database.writing() as session:
        row = _row_for(session, newest, now)
        row.advice, row.advice_reason = advice.action, advice.reason


def _row_for(session: Session, newest: Release, now: float) -> WantedRow:
    """A project's row, brought up to its newest release."""
    row = session.get(WantedRow, newest.name) or WantedRow(
        name=newest.name, requests=0, asked_at=now
    )
    if row.version != newest.version:
        row.advice = row.advice_reason = None
    row.version, row.has_wheels = newest.version, bool(newest.wheels)
    session.add(row)
    return row


def _may_be_compiled(release: Release) -> bool:
    return bool(release.sdist) and (release.has_linux_wheel or not release.wheels)


def most_wanted(views: Views, limit: int) -> list[Wanted]:
    """The unfollowed packages with the most requests, apart from private names."""

    def is_mixed(row: WantedRow) -> bool:
        status = names.stored_status(views.farm, views.session, row.name)
        return not (status and status.private)

    unfollowed = select(WantedRow).where(WantedRow.name.not_in(select(FollowRow.name)))
    rows = views.session.scalars(
        unfollowed.where(WantedRow.requests > 0).order_by(WantedRow.requests.desc(), WantedRow.name)
    ).all()
    return [as_resource(Wanted, row) for row in islice(filter(is_mixed, rows), limit)]
