"""What the dashboard shows of the upstream: the follows, and a part of each project's page."""

from typing import Any

from sqlalchemy import func, select

from allwheel_service import names
from allwheel_service.db.models import IS_PUBLISHED, FollowRow, WheelRow
from allwheel_service.follows.views import all_follows, follow_of
from allwheel_service.follows.wanted import most_wanted
from allwheel_service.index import listing
from allwheel_service.views import Views

_WANTED_SHOWN = 25


def read(views: Views) -> dict[str, Any]:
    """The values of the page of follows."""
    wanted = most_wanted(views, _WANTED_SHOWN) if views.farm.upstream else []
    return {
        "upstream": views.farm.upstream,
        "follows": all_follows(views),
        "wanted": wanted,
        "last_builds": _last_builds(views, [each.name for each in wanted]),
    }


def _last_builds(views: Views, projects: list[str]) -> dict[str, int]:
    """Each project's last published build.

    A follow takes that build's options, so that a project's next wheel is tested as its last one
    was.
    """
    published = WheelRow.project.in_(projects) & IS_PUBLISHED
    newest = (
        select(WheelRow.project, func.max(WheelRow.build_id))
        .where(published)
        .group_by(WheelRow.project)
    )
    return dict(views.session.execute(newest).all())


def about_project(views: Views, project: str) -> dict[str, Any] | None:
    """The values for the upstream's part of a project's page.

    They are from the last copy of the upstream's page: one thread draws every open page, and must
    not wait.
    """
    farm = views.farm
    if not farm.upstream:
        return None
    status = names.stored_status(farm, views.session, project)
    is_private = bool(status and status.private)
    page = None if is_private else farm.upstream.last_copy(project)
    follow = views.session.get(FollowRow, project)
    return {
        "status": status,
        "is_private": is_private,
        "newest": page and page.newest and page.newest.version,
        "notes": listing.known_listing(farm, views.session, project).notes if page else [],
        "follow": follow and follow_of(views, follow),
        "last_build": _last_builds(views, [project]).get(project),
    }
