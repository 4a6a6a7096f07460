"""The routes of the dashboard's pages."""

from typing import Annotated, Any, get_args

from fastapi import APIRouter, Header, Query, Request, Response
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import JSONResponse
from sqlalchemy import func, select

from allwheel._api.builds import UNFINISHED, State
from allwheel_service.dashboard import build_lists, build_page, follow_pages, project_pages
from allwheel_service.dashboard.responses import PageRoute, Reader, respond
from allwheel_service.dashboard.streams import LINES_PER_READ, WatchedLog
from allwheel_service.db.models import BuildRow
from allwheel_service.db.rows import build_row, group_row, job_row, published_wheels
from allwheel_service.errors import not_found
from allwheel_service.index.recalls import listing_despite_outage
from allwheel_service.names import valid_name
from allwheel_service.routes.access import IS_ADMIN, TheFarm, TheViews, in_pool
from allwheel_service.routes.tokens import list_tokens
from allwheel_service.scheduling.event_log import lines_between
from allwheel_service.views import Views

router = APIRouter(route_class=PageRoute, include_in_schema=False)

_LineId = Annotated[int, Query(ge=0, lt=2**30)]

_MOST_WAITING = 50
_SWAGGER_ASSETS = "static-offline-docs"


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
        request, viewer, "builds.html", build_lists.read_list, project.strip(), exact, state, after
    )


@router.get("/groups/{group_id}")
def group(request: Request, viewer: Reader, views: TheViews, group_id: str) -> Response:
    number = group_row(views.session, group_id).id
    return respond(request, viewer, "group.html", build_lists.read_group, str(number))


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
    with viewer.views(farm) as views:
        shown = build_page.shown_job(build_row(views.session, build_id), job)
        log = shown.id if views.may_read_output(shown.build) else None
    watched = WatchedLog(shown.build_id, log, last_event_id or line)
    return respond(request, viewer, "build.html", build_page.read, str(shown.id), watched=watched)


@router.get("/jobs/{job_id}/lines")
def earlier_lines(_viewer: Reader, views: TheViews, job_id: str, last: _LineId) -> Response:
    after = max(last - LINES_PER_READ, 0)
    job = job_row(views.session, job_id)
    views.check_output(job.build)
    lines = lines_between(views.session, job.id, after, last)
    return JSONResponse({"after": after, "lines": lines}, headers={"Cache-Control": "no-store"})


@router.get("/projects")
def projects(request: Request, viewer: Reader, after: str = "") -> Response:
    return respond(request, viewer, "projects.html", project_pages.read_list, after)


@router.get("/projects/{project}")
async def project(
    request: Request,
    viewer: Reader,
    farm: TheFarm,
    project: str,
    start: Annotated[int, Query(ge=0)] = 0,
) -> Response:
    def answer() -> Response:
        with viewer.views(farm) as views:
            name = published_wheels(views.session, project)[0].project
        # Drawing uses the last copy of the upstream's page, which this brings up to date.
        listing_despite_outage(farm, name)
        return respond(request, viewer, "project.html", project_pages.read_one, name, start)

    return await in_pool(request, "upstream", answer)


@router.get("/follows")
def follows(request: Request, viewer: Reader) -> Response:
    return respond(request, viewer, "follows.html", follow_pages.read_list)


@router.get("/follows/{project}")
def follow(request: Request, viewer: Reader, project: str) -> Response:
    return respond(request, viewer, "follow.html", follow_pages.read_one, valid_name(project))


@router.get("/workers")
def workers(request: Request, viewer: Reader) -> Response:
    return respond(request, viewer, "workers.html", _read_workers)


def _read_workers(views: Views) -> dict[str, Any]:
    fleet = views.fleet
    return {
        "workers": sorted(views.workers(), key=lambda worker: worker.state == "retired"),
        "jobs": fleet.running,
        "titles": {
            worker_id: views.build(str(job.build_id)).title
            for worker_id, job in fleet.running.items()
        },
        "warnings": {each.id: str(fleet.retirement(each)) for each in fleet.everyone},
        "has_worker": fleet.online,
        "waiting": views.waiting_builds(_MOST_WAITING),
        "queues": views.queues(),
        "jobs_without_level": views.jobs_without_level(),
        "broker_answers": views.farm.broker_answers,
    }


@router.get("/tokens", dependencies=[IS_ADMIN])
def tokens(request: Request, viewer: Reader) -> Response:
    return respond(request, viewer, "tokens.html", _read_tokens)


def _read_tokens(views: Views) -> dict[str, Any]:
    counts = select(BuildRow.token_id, func.count()).group_by(BuildRow.token_id)
    unfinished = views.session.execute(counts.where(BuildRow.state.in_(UNFINISHED)))
    return {"tokens": list_tokens(views).items, "unfinished": dict(unfinished.all())}


@router.get("/docs")
def api_page() -> Response:
    """The page that describes the API.

    FastAPI's own has absolute links, which a proxy's prefix breaks.
    """
    return get_swagger_ui_html(
        openapi_url="docs/openapi.json",
        title="API · Allwheel",
        swagger_js_url=f"{_SWAGGER_ASSETS}/swagger-ui-bundle.js",
        swagger_css_url=f"{_SWAGGER_ASSETS}/swagger-ui.css",
        swagger_favicon_url="static/icon.svg",
        swagger_ui_parameters={"validatorUrl": None},
    )


@router.get("/docs/openapi.json")
def description(request: Request) -> Response:
    return JSONResponse({**request.app.openapi(), "servers": [{"url": ".."}]})
