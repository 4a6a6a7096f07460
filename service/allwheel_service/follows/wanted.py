"""The compiled packages that installers have asked for, and that the farm does not follow."""

from itertools import islice

from sqlalchemy import delete, select, update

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
            row = session.get(WantedRow, page.name)
            if newest and _may_be_compiled(newest):
                total = count + (row.requests if row else 0)
                session.merge(
                    WantedRow(
                        name=page.name,
                        version=newest.version,
                        has_wheels=bool(newest.wheels),
                        requests=total,
                        asked_at=now,
                    )
                )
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


def most_wanted(views: Views, limit: int) -> list[Wanted]:
    """The unfollowed packages with the most requests, apart from private names."""

    def is_mixed(row: WantedRow) -> bool:
        status = names.stored_status(views.farm, views.session, row.name)
        return not (status and status.private)

    unfollowed = select(WantedRow).where(WantedRow.name.not_in(select(FollowRow.name)))
    rows = views.session.scalars(
        unfollowed.order_by(WantedRow.requests.desc(), WantedRow.name)
    ).all()
    return [as_resource(Wanted, row) for row in islice(filter(is_mixed, rows), limit)]
