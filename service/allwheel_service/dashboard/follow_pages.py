"""What the dashboard shows of the upstream: the page of follows, and a part of each project's
page.
"""

from typing import Any

from fastapi import APIRouter, Request, Response
from sqlalchemy import func, select

from allwheel_service import names
from allwheel_service.builds.views import Views
from allwheel_service.dashboard.rendering import Page
from allwheel_service.dashboard.responses import PageRoute, Reader, respond
from allwheel_service.db.models import IS_PUBLISHED, FollowRow, WheelRow
from allwheel_service.farm import Farm
from allwheel_service.follows.reading import all_follows, follow_of
from allwheel_service.index import listing
from allwheel_service.index.wanted import most_wanted

router = APIRouter(route_class=PageRoute, include_in_schema=False)

_WANTED_SHOWN = 25


@router.get("/follows")
def follows(request: Request, viewer: Reader) -> Response:
    return respond(request, viewer, Page("follows.html", _read_follows))


def _read_follows(farm: Farm, views: Views) -> dict[str, Any]:
    wanted = most_wanted(farm, views.session, _WANTED_SHOWN) if farm.upstream else []
    return {
        "upstream": farm.upstream,
        "follows": all_follows(farm, views),
        "wanted": wanted,
        "last_builds": _last_builds(views, [each.name for each in wanted]),
    }


def _last_builds(views: Views, projects: list[str]) -> dict[str, int]:
    """A follow takes that build's options, so that a project's next wheel is tested as its last one
    was.
    """
    published = WheelRow.project.in_(projects) & IS_PUBLISHED
    newest = (
        select(WheelRow.project, func.max(WheelRow.build_id))
        .where(published)
        .group_by(WheelRow.project)
    )
    return {project: build for project, build in views.session.execute(newest)}  # noqa: C416


def about_project(farm: Farm, views: Views, project: str) -> dict[str, Any] | None:
    """From the last copy of the upstream's page: one thread draws every open page, and must not
    wait.
    """
    if not farm.upstream:
        return None
    standing = names.stored_standing(farm, views.session, project)
    is_private = bool(standing and standing.private)
    page = None if is_private else farm.upstream.last_copy(project)
    follow = views.session.get(FollowRow, project)
    return {
        "standing": standing,
        "is_private": is_private,
        "newest": page and page.newest and page.newest.version,
        "notes": listing.notes_on(farm, views.session, page) if page else [],
        "follow": follow and follow_of(farm, views, follow),
        "last_build": _last_builds(views, [project]).get(project),
    }
