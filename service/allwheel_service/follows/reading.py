"""Reads follows as the API's resources."""

from datetime import UTC, datetime

from packaging.version import Version
from sqlalchemy import select

from allwheel._api.upstream import Follow, FollowedRelease
from allwheel._driver.protocol import KEEP_PUBLISHED, NO_EXTENSION
from allwheel_service.builds.views import Views
from allwheel_service.db.models import BuildRow, FollowedReleaseRow, FollowRow
from allwheel_service.farm import Farm

_RELEASES_SHOWN = 10


def all_follows(farm: Farm, views: Views) -> list[Follow]:
    return [
        follow_of(farm, views, row)
        for row in views.session.scalars(select(FollowRow).order_by(FollowRow.name)).all()
    ]


def follow_of(farm: Farm, views: Views, row: FollowRow) -> Follow:
    seen = views.session.scalars(
        select(FollowedReleaseRow).where(FollowedReleaseRow.project == row.name)
    )
    latest = sorted(seen, key=lambda each: (each.seen_at, Version(each.version)))[-_RELEASES_SHOWN:]
    latest.sort(key=lambda each: Version(each.version), reverse=True)
    return Follow(
        name=row.name,
        options=views.options(row.options, row.name),
        workload_filename=row.workload_filename,
        delay_hours=(
            farm.settings.follow_delay_hours if row.delay_hours is None else row.delay_hours
        ),
        checked_at=datetime.fromtimestamp(row.checked_at, UTC) if row.checked_at else None,
        problem=(
            row.problem
            if farm.upstream
            else "The farm no longer has an upstream. Set ALLWHEEL_UPSTREAM_URL."
        ),
        releases=[_release(views, each) for each in latest],
    )


def _release(views: Views, row: FollowedReleaseRow) -> FollowedRelease:
    if row.state != "started":
        return FollowedRelease(
            version=row.version, state=row.state, reason=row.reason, build_id=None
        )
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
    release = FollowedRelease(
        version=row.version,
        state=build.state,
        reason=failure.cause if failure else "",
        build_id=str(build.id),
    )
    if failure and failure.code == KEEP_PUBLISHED:
        return release.model_copy(
            update={"state": "skipped", "reason": f"Kept as published: {release.reason}"}
        )
    if failure and failure.code == NO_EXTENSION:
        return release.model_copy(
            update={"reason": f"{release.reason} If it is pure Python, stop following it."}
        )
    return release
