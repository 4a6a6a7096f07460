"""Projects, their published wheels, and yanks."""

from fastapi import APIRouter

from allwheel._api.builds import Page, Project, Wheel, YankRequest
from allwheel._api.versions import pinned
from allwheel_service.auth.tokens import Caller
from allwheel_service.db.models import WheelRow
from allwheel_service.db.rows import published_wheels, wheel_row
from allwheel_service.errors import not_found
from allwheel_service.farm import Farm
from allwheel_service.routes.access import MAY_READ, TheFarm, TheViews, Uploader
from allwheel_service.routes.builds import After, Limit

router = APIRouter(prefix="/api/v1", tags=["Projects"], dependencies=[MAY_READ])


@router.get("/projects")
def list_projects(views: TheViews, after: After = None, limit: Limit = 100) -> Page[Project]:
    """Lists the projects that have a published wheel, by name."""
    return views.projects(after=after, limit=limit)


@router.get("/projects/{project}/wheels")
def list_wheels(project: str, views: TheViews) -> Page[Wheel]:
    """Lists a project's published wheels, oldest first."""
    return Page[Wheel](items=views.wheels(project))


@router.put("/wheels/{filename}/yank")
def yank(
    filename: str, farm: TheFarm, caller: Uploader, views: TheViews, body: YankRequest | None = None
) -> Wheel:
    """Makes installers skip a wheel unless its version is pinned. The file stays. Needs the upload role."""
    return views.wheel(_set_yank(farm, caller, filename, body.reason if body else ""))


@router.delete("/wheels/{filename}/yank")
def undo_yank(filename: str, farm: TheFarm, caller: Uploader, views: TheViews) -> Wheel:
    """Undoes a yank. Needs the upload role."""
    return views.wheel(_set_yank(farm, caller, filename, None))


@router.put("/projects/{project}/versions/{version}/yank")
def yank_version(
    project: str,
    version: str,
    farm: TheFarm,
    caller: Uploader,
    views: TheViews,
    body: YankRequest | None = None,
) -> Page[Wheel]:
    """Yanks every wheel that `project==version` takes, its local versions included. Needs the upload role."""
    rows = _set_version_yank(farm, caller, project, version, body.reason if body else "")
    return Page[Wheel](items=list(map(views.wheel, rows)))


@router.delete("/projects/{project}/versions/{version}/yank")
def undo_version_yank(
    project: str, version: str, farm: TheFarm, caller: Uploader, views: TheViews
) -> Page[Wheel]:
    """Undoes the yanks of every wheel that `project==version` takes. Needs the upload role."""
    return Page[Wheel](
        items=list(map(views.wheel, _set_version_yank(farm, caller, project, version, None)))
    )


def _set_version_yank(
    farm: Farm, caller: Caller, project: str, version: str, reason: str | None
) -> list[WheelRow]:
    wanted = pinned(version)
    with farm.database.writing() as session:
        wheels = [
            wheel for wheel in published_wheels(session, project) if wanted.contains(wheel.version)
        ]
        if not wheels:
            raise not_found(
                f"wheel of version {version!r}", "The project's page lists its versions."
            )
        caller.check_project(wheels[0].project)
        for wheel in wheels:
            wheel.yanked_reason = reason
        return wheels


def _set_yank(farm: Farm, caller: Caller, filename: str, reason: str | None) -> WheelRow:
    with farm.database.writing() as session:
        wheel = wheel_row(session, filename)
        caller.check_project(wheel.project)
        wheel.yanked_reason = reason
        return wheel
