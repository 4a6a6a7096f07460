"""Groups: the builds of one requirements file."""

from fastapi import APIRouter

from allwheel._api.builds import Group, GroupRequest
from allwheel_service.builds import groups
from allwheel_service.routes.access import MAY_READ, TheFarm, TheViews, Uploader

router = APIRouter(prefix="/api/v1", tags=["Builds"], dependencies=[MAY_READ])


@router.post("/groups")
def make_group(body: GroupRequest, farm: TheFarm, caller: Uploader, views: TheViews) -> Group:
    """Shows builds together, as `submit -r` does with a file's. Needs the upload role."""
    with farm.database.writing() as session:
        number = groups.record(session, caller, body).id
    return views.group(str(number))


@router.get("/groups/{group_id}")
def get_group(group_id: str, views: TheViews) -> Group:
    """Returns a group with its builds."""
    return views.group(group_id)
