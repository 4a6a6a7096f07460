"""Reads follows as the API's resources."""

from packaging.version import Version
from sqlalchemy import select

from allwheel._api.upstream import Follow, FollowedRelease
from allwheel._driver.protocol import KEEP_PUBLISHED, NO_EXTENSION
from allwheel_service.db.models import BuildRow, FollowedReleaseRow, FollowRow
from allwheel_service.follows.checking import delay_hours_of
from allwheel_service.views import Views, as_resource

_RELEASES_SHOWN = 10


def all_follows(views: Views) -> list[Follow]:
    return [
        follow_of(views, row)
        for row in views.session.scalars(select(FollowRow).order_by(FollowRow.name)).all()
    ]


def follow_of(views: Views, row: FollowRow) -> Follow:
    """A follow with the releases that it saw last."""
    seen = views.session.scalars(
        select(FollowedReleaseRow).where(FollowedReleaseRow.project == row.name)
    )
    latest = sorted(seen, key=lambda each: (each.seen_at, Version(each.version)))[-_RELEASES_SHOWN:]
    latest.sort(key=lambda each: Version(each.version), reverse=True)
    return as_resource(
        Follow,
        row,
        options=views.options(row.options, row.name),
        delay_hours=delay_hours_of(views.farm, row),
        problem=(
            row.problem
            if views.farm.upstream
            else "The farm no longer has an upstream. Set ALLWHEEL_UPSTREAM_URL."
        ),
        releases=[_release(views, each) for each in latest],
    )


def _release(views: Views, row: FollowedReleaseRow) -> FollowedRelease:
    """What became of a release, which its build tells once it has one."""
    if row.state != "started":
        return as_resource(FollowedRelease, row, build_id=None)
    # A retry stands in for the build that failed.
    first = views.session.get_one(BuildRow, row.build_id)
    since = select(BuildRow).where(BuildRow.project == row.project, BuildRow.id > first.id)
    again = (
        since.where(BuildRow.source_sha256 == first.source_sha256)
        .order_by(BuildRow.id.desc())
        .limit(1)
    )
    build = (first.state in ("failed", "cancelled") and views.session.scalar(again)) or first
    failure = views.build(str(build.id)).failure if build.state == "failed" else None
    state, reason = str(build.state), failure.cause if failure else ""
    if failure and failure.code == KEEP_PUBLISHED:
        state, reason = "skipped", f"Kept as published: {reason}"
    elif failure and failure.code == NO_EXTENSION:
        reason += " If it is pure Python, stop following it."
    return as_resource(FollowedRelease, row, state=state, reason=reason, build_id=str(build.id))
