"""Projects, their published wheels, and yanks."""

from fastapi import APIRouter

from allwheel._client.resources import Page, Project, Wheel, YankRequest
from allwheel_service.farm import Farm
from allwheel_service.models import WheelRow
from allwheel_service.routes.access import MAY_READ, TheFarm, TheViews, Uploader
from allwheel_service.routes.builds import After, Limit
from allwheel_service.tokens import Caller
from allwheel_service.views import wheel_row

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
def yank(filename: str, farm: TheFarm, caller: Uploader, views: TheViews, body: YankRequest | None = None) -> Wheel:
    """Makes installers skip a wheel unless its version is pinned. The file stays. Needs the upload role."""
    return views.wheel(_set_yank(farm, caller, filename, body.reason if body else ""))


@router.delete("/wheels/{filename}/yank")
def undo_yank(filename: str, farm: TheFarm, caller: Uploader, views: TheViews) -> Wheel:
    """Undoes a yank. Needs the upload role."""
    return views.wheel(_set_yank(farm, caller, filename, None))


def _set_yank(farm: Farm, caller: Caller, filename: str, reason: str | None) -> WheelRow:
    with farm.database.writing() as session:
        wheel = wheel_row(session, filename)
        caller.check_project(wheel.project)
        wheel.yanked_reason = reason
        return wheel
