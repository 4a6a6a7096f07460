"""The pages' routes."""

from typing import Annotated, get_args

from fastapi import APIRouter, Header, Query, Request, Response
from fastapi.responses import JSONResponse

from allwheel._api.builds import State
from allwheel_service.dashboard import build_lists, build_page, project_pages, workers_page
from allwheel_service.dashboard.rendering import Page
from allwheel_service.dashboard.responses import PageRoute, Reader, respond
from allwheel_service.dashboard.streams import LINES_PER_READ, Watched
from allwheel_service.db.rows import build_row, group_row, job_row
from allwheel_service.errors import not_found
from allwheel_service.routes.access import TheFarm, TheViews
from allwheel_service.scheduling.event_log import lines_between

router = APIRouter(route_class=PageRoute, include_in_schema=False)

_LineId = Annotated[int, Query(ge=0, lt=2**30)]


@router.get("/")
def builds(
    request: Request,
    viewer: Reader,
    project: str = "",
    exact: bool = False,
    state: str = "",
    after: str = "",
) -> Response:
    if state and state not in get_args(State):
        raise not_found(f"state {state!r}", f"The states are: {', '.join(get_args(State))}.")
    return respond(
        request,
        viewer,
        Page("builds.html", build_lists.read_list, (project.strip(), exact, state, after)),
    )


@router.get("/groups/{group_id}")
def group(request: Request, viewer: Reader, views: TheViews, group_id: str) -> Response:
    number = group_row(views.session, group_id).id
    return respond(request, viewer, Page("group.html", build_lists.read_group, (str(number),)))


@router.get("/builds/{build_id}")
def build(
    request: Request,
    viewer: Reader,
    farm: TheFarm,
    build_id: str,
    job: str = "",
    line: _LineId = 0,
    last_event_id: Annotated[int, Header(ge=0, lt=2**30)] = 0,
) -> Response:
    with farm.database.reading() as session:
        shown = build_page.shown_job(build_row(session, build_id), job)
        log = shown.id if viewer.views(farm, session).may_read_output(shown.build) else None
    page = Page("build.html", build_page.read, (str(shown.build_id), str(shown.id)))
    return respond(request, viewer, page, Watched(shown.build_id, log, last_event_id or line))


@router.get("/jobs/{job_id}/lines")
def earlier_lines(_viewer: Reader, views: TheViews, job_id: str, last: _LineId) -> Response:
    after = max(last - LINES_PER_READ, 0)
    job = job_row(views.session, job_id)
    views.check_output(job.build)
    lines = lines_between(views.session, job.id, after, last)
    return JSONResponse({"after": after, "lines": lines}, headers={"Cache-Control": "no-store"})


@router.get("/projects")
def projects(request: Request, viewer: Reader, after: str = "") -> Response:
    return respond(request, viewer, Page("projects.html", project_pages.read_list, (after,)))


@router.get("/projects/{project}")
def project(request: Request, viewer: Reader, views: TheViews, project: str) -> Response:
    return respond(
        request,
        viewer,
        Page("project.html", project_pages.read_one, (views.wheels(project)[0].project,)),
    )


@router.get("/workers")
def workers(request: Request, viewer: Reader) -> Response:
    return respond(request, viewer, Page("workers.html", workers_page.read))
