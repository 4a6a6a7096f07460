"""Projects, their published wheels, yanks and recalls."""

from collections.abc import Callable
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request
from sqlalchemy.orm import Session

from allwheel._api.builds import Page, Project, Wheel, YankRequest
from allwheel._api.index import Choice, ChoiceQuery
from allwheel._api.versions import pinned
from allwheel_service.auth.tokens import Caller
from allwheel_service.db.models import WheelRow
from allwheel_service.db.rows import published_wheels, wheel_row
from allwheel_service.errors import not_found
from allwheel_service.index.choosing import choices, targets_of
from allwheel_service.index.recalls import listing_despite_outage, listing_of
from allwheel_service.names import valid_name
from allwheel_service.routes.access import (
    IS_ADMIN,
    MAY_READ,
    TheFarm,
    TheViews,
    Uploader,
    base_url,
    in_pool,
)
from allwheel_service.routes.builds import After, Limit
from allwheel_service.routes.files import find_recall
from allwheel_service.views import Views, open_views

router = APIRouter(prefix="/api/v1", tags=["Projects"], dependencies=[MAY_READ])


@router.get("/projects")
def list_projects(views: TheViews, after: After = None, limit: Limit = 100) -> Page[Project]:
    """Lists the projects that have a published wheel, by name."""
    return views.projects(after=after, limit=limit)


@router.get("/projects/{project}/wheels")
async def list_wheels(project: str, request: Request, farm: TheFarm) -> Page[Wheel]:
    """Lists a project's published wheels, oldest first, with what the index does with each."""

    def read() -> list[Wheel]:
        # First, since `inspect` asks about wheels from elsewhere, whose names may be private.
        with farm.database.reading() as session:
            name = published_wheels(session, project)[0].project
        listed = listing_despite_outage(farm, name).wheels
        states = {
            w.row.filename: {"index_state": w.state, "index_reason": w.reason} for w in listed
        }
        with open_views(farm, base_url(request)) as views:
            wheels = map(views.wheel, published_wheels(views.session, project))
            return [each.model_copy(update=states.get(each.filename)) for each in wheels]

    return Page[Wheel](items=await in_pool(request, "upstream", read))


@router.get("/projects/{project}/choices")
async def list_choices(
    project: str, query: Annotated[ChoiceQuery, Query()], request: Request, farm: TheFarm
) -> Page[Choice]:
    """Says which file an installer takes from the index and why, for each target built for."""

    def read() -> list[Choice]:
        listing = listing_of(farm, valid_name(project))
        with farm.database.reading() as session:
            return choices(listing, targets_of(farm, session, listing.name), query)

    return Page[Choice](items=await in_pool(request, "upstream", read))


@router.delete("/wheels/{filename}/recall", dependencies=[IS_ADMIN, Depends(find_recall)])
def restore(filename: str, views: TheViews) -> Wheel:
    """Offers a recalled wheel again, until there is a new cause to recall it.

    Needs the admin role.
    """
    with views.farm.database.writing() as session:
        wheel = wheel_row(session, filename)
        wheel.is_restored = bool(wheel.recall_reason)
    return views.wheel(wheel_row(views.session, filename))


@router.put("/wheels/{filename}/yank")
def yank(
    filename: str, caller: Uploader, views: TheViews, body: YankRequest | None = None
) -> Wheel:
    """Makes installers skip a wheel unless its version is pinned.

    The file stays. Needs the upload role.
    """
    reason = body.reason if body else ""
    return _set_yank(views, caller, partial(_named, filename), reason, is_own=True)[0]


@router.delete("/wheels/{filename}/yank")
def undo_yank(filename: str, caller: Uploader, views: TheViews) -> Wheel:
    """Undoes a yank. Needs the upload role."""
    return _set_yank(views, caller, partial(_named, filename), None, is_own=True)[0]


@router.put("/projects/{project}/versions/{version}/yank")
def yank_version(
    project: str, version: str, caller: Uploader, views: TheViews, body: YankRequest | None = None
) -> Page[Wheel]:
    """Yanks every wheel that `project==version` takes, its local versions included.

    Needs the upload role.
    """
    find = partial(_of_version, project, version)
    return Page[Wheel](items=_set_yank(views, caller, find, body.reason if body else ""))


@router.delete("/projects/{project}/versions/{version}/yank")
def undo_version_yank(project: str, version: str, caller: Uploader, views: TheViews) -> Page[Wheel]:
    """Undoes a version's yank. A wheel that was yanked by its own name stays yanked.

    Needs the upload role.
    """
    return Page[Wheel](items=_set_yank(views, caller, partial(_of_version, project, version), None))


def _named(filename: str, session: Session) -> list[WheelRow]:
    return [wheel_row(session, filename)]


def _of_version(project: str, version: str, session: Session) -> list[WheelRow]:
    wanted = pinned(version)
    if wheels := [each for each in published_wheels(session, project) if each.version in wanted]:
        return wheels
    raise not_found(f"wheel of version {version!r}", "The project's page lists its versions.")


def _set_yank(
    views: Views,
    caller: Caller,
    find: Callable[[Session], list[WheelRow]],
    reason: str | None,
    *,
    is_own: bool = False,
) -> list[Wheel]:
    """Yanks the wheels that `find` gives or, with no reason at all, undoes their yanks.

    A yank that `is_own` is of that file, and outlasts one of its version.
    """
    with views.farm.database.writing() as session:
        for wheel in find(session):
            caller.check_project(wheel.project)
            if is_own:
                wheel.own_yank_reason = reason
            wheel.yanked_reason = wheel.own_yank_reason if reason is None else reason
    return list(map(views.wheel, find(views.session)))
