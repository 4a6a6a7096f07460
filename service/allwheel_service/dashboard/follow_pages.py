"""What the dashboard shows of the upstream: the follows, and a part of each project's page."""

from typing import Any

from allwheel_service import names
from allwheel_service.db.models import FollowRow
from allwheel_service.db.rows import follow_row
from allwheel_service.follows.views import all_follows, follow_of
from allwheel_service.follows.wanted import most_wanted
from allwheel_service.index.choosing import choices, targets_of
from allwheel_service.index.listing import known_listing
from allwheel_service.views import Views

_WANTED_SHOWN = 25


def read_list(views: Views) -> dict[str, Any]:
    """The values of the page of follows."""
    upstream, follows = views.farm.upstream, all_follows(views)
    if upstream:
        # Otherwise the page would tell of an outage until an installer came by.
        upstream.try_again()
    return {
        "upstream": upstream,
        "follows": [(each, in_index(views, each.name)) for each in follows],
        "wanted": most_wanted(views, _WANTED_SHOWN) if upstream else [],
    }


def read_one(views: Views, project: str) -> dict[str, Any]:
    """The values of the page that changes a follow's options."""
    return {"follow": follow_of(views, follow_row(views.session, project))}


def in_index(views: Views, project: str) -> dict[str, Any]:
    """A project's listing, and what installers choose from it.

    They are by the last copy of the upstream's page: one thread draws every open page, and must
    not wait.
    """
    listing = known_listing(views.farm, views.session, project)
    targets = targets_of(views.farm, views.session, project)
    return {"listing": listing, "choices": choices(listing, targets)}


def about_project(views: Views, project: str) -> dict[str, Any] | None:
    """The values for the upstream's part of a project's page."""
    if not views.farm.upstream:
        return None
    follow = views.session.get(FollowRow, project)
    return {
        "status": names.stored_status(views.farm, views.session, project),
        "follow": follow and follow_of(views, follow),
    }
