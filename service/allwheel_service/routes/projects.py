"""Projects, their published wheels, and yanks."""

from collections.abc import Callable
from functools import partial

from fastapi import APIRouter
from sqlalchemy.orm import Session

from allwheel._api.builds import Page, Project, Wheel, YankRequest
from allwheel._api.versions import pinned
from allwheel_service.auth.tokens import Caller
from allwheel_service.db.models import WheelRow
from allwheel_service.db.rows import published_wheels, wheel_row
from allwheel_service.errors import not_found
from allwheel_service.routes.access import MAY_READ, TheViews, Uploader
from allwheel_service.routes.builds import After, Limit
from allwheel_service.views import Views

router = APIRouter(prefix="/api/v1", tags=["Projects"], dependencies=[MAY_READ])


@router.get("/projects")
def list_projects(views: TheViews, after: After = None, limit: Limit = 100) -> Page[Project]:
    """Lists the projects that have a published wheel, by name."""
    return views.projects(after=after, limit=limit)


@router.get("/projects/{project}/wheels")
def list_wheels(project: str, views: TheViews) -> Page[Wheel]:
    """Lists a project's published wheels, oldest first."""
    return Page[Wheel](items=list(map(views.wheel, published_wheels(views.session, project))))


@router.put("/wheels/{filename}/yank")
def yank(
    filename: str, caller: Uploader, views: TheViews, body: YankRequest | None = None
) -> Wheel:
    """Makes installers skip a wheel unless its version is pinned.

    The file stays. Needs the upload role.
    """
    return _set_yank(views, caller, partial(_named, filename), body.reason if body else "")[0]


@router.delete("/wheels/{filename}/yank")
def undo_yank(filename: str, caller: Uploader, views: TheViews) -> Wheel:
    """Undoes a yank. Needs the upload role."""
    return _set_yank(views, caller, partial(_named, filename), None)[0]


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
    """Undoes the yanks of every wheel that `project==version` takes. Needs the upload role."""
    return Page[Wheel](items=_set_yank(views, caller, partial(_of_version, project, version), None))


def _named(filename: str, session: Session) -> list[WheelRow]:
    return [wheel_row(session, filename)]


def _of_version(project: str, version: str, session: Session) -> list[WheelRow]:
    wanted = pinned(version)
    if wheels := [each for each in published_wheels(session, project) if each.version in wanted]:
        return wheels
    raise not_found(f"wheel of version {version!r}", "The project's page lists its versions.")


def _set_yank(
    views: Views, caller: Caller, find: Callable[[Session], list[WheelRow]], reason: str | None
) -> list[Wheel]:
    """Yanks the wheels that `find` gives or, with no reason at all, undoes their yanks."""
    with views.farm.database.writing() as session:
        for wheel in find(session):
            caller.check_project(wheel.project)
            wheel.yanked_reason = reason
    return list(map(views.wheel, find(views.session)))
