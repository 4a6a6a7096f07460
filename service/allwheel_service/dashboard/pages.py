"""The pages' routes, and what the lists show."""

from datetime import UTC, datetime
from typing import Annotated, Any, get_args

from fastapi import APIRouter, Header, Query, Request, Response
from fastapi.responses import JSONResponse
from packaging.version import Version
from sqlalchemy import func, select

from allwheel._client.resources import State, Wheel
from allwheel_service.dashboard import build_page, logs
from allwheel_service.dashboard.installing import install_lines
from allwheel_service.dashboard.rendering import Page
from allwheel_service.dashboard.responses import PageRoute, Reader, respond
from allwheel_service.dashboard.streams import Following
from allwheel_service.errors import not_found
from allwheel_service.farm import Farm
from allwheel_service.models import WheelRow
from allwheel_service.reports import proofs_of_build, stored_proof
from allwheel_service.routes.access import TheFarm, TheViews
from allwheel_service.views import Views, build_row, job_row, published_wheels

router = APIRouter(route_class=PageRoute, include_in_schema=False)

_BUILDS_PER_PAGE = 25
_PROJECTS_PER_PAGE = 100
_LineId = Annotated[int, Query(ge=0, lt=2**30)]


@router.get("/")
def builds(request: Request, viewer: Reader, project: str = "", state: str = "", after: str = "") -> Response:
    if state and state not in get_args(State):
        raise not_found(f"state {state!r}", f"The states are: {', '.join(get_args(State))}.")
    return respond(request, viewer, Page("builds.html", _read_builds, (project.strip(), state, after)))


def _read_builds(farm: Farm, views: Views, project: str, state: str, after: str) -> dict[str, Any]:
    page = views.builds(project=project, state=state, after=after, limit=_BUILDS_PER_PAGE)
    succeeded = [build_row(views.session, each.id) for each in page.items if each.state == "succeeded"]
    return {
        "page": page,
        "proofs": {str(row.id): proofs_of_build(farm, row) for row in succeeded},
        "filters": {"project": project, "state": state},
        "is_first_page": not after,
        "states": get_args(State),
        "has_worker": any(worker.state in ("idle", "busy") for worker in views.workers()),
    }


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
    return respond(request, viewer, page, Following(shown.build_id, log, last_event_id or line))


@router.get("/jobs/{job_id}/lines")
def earlier_lines(_viewer: Reader, views: TheViews, job_id: str, last: _LineId) -> Response:
    after = max(last - logs.LINES_PER_READ, 0)
    job = job_row(views.session, job_id)
    views.check_output(job.build)
    lines = logs.lines_between(views.session, job.id, after, last)
    return JSONResponse({"after": after, "lines": lines}, headers={"Cache-Control": "no-store"})


@router.get("/projects")
def projects(request: Request, viewer: Reader, after: str = "") -> Response:
    return respond(request, viewer, Page("projects.html", _read_projects, (after,)))


def _read_projects(_farm: Farm, views: Views, after: str) -> dict[str, Any]:
    page = views.projects(after=after, limit=_PROJECTS_PER_PAGE)
    names = [project.name for project in page.items]
    releases = (
        select(WheelRow.project, WheelRow.version, func.count(), func.max(WheelRow.published_at))
        .where(WheelRow.project.in_(names), WheelRow.published_at.is_not(None))
        .group_by(WheelRow.project, WheelRow.version)
    )
    found: dict[str, list[dict[str, Any]]] = {name: [] for name in names}
    for name, version, files, at in views.session.execute(releases):
        found[name].append({"version": Version(version), "files": files, "at": datetime.fromtimestamp(at or 0, UTC)})
    return {"releases": found, "next": page.next, "is_first_page": not after}


@router.get("/projects/{project}")
def project(request: Request, viewer: Reader, views: TheViews, project: str) -> Response:
    return respond(request, viewer, Page("project.html", _read_project, (views.wheels(project)[0].project,)))


def _read_project(farm: Farm, views: Views, project: str) -> dict[str, Any]:
    wheels = sorted(views.wheels(project), key=lambda each: (Version(each.version), int(each.build_id)), reverse=True)
    versions: dict[str, list[Wheel]] = {}
    for wheel in wheels:
        versions.setdefault(wheel.version, []).append(wheel)
    pip_lines = {version: install_lines(farm, views, files[0]) for version, files in versions.items()}
    proofs = {row.filename: stored_proof(farm, row.report_sha256) for row in published_wheels(views.session, project)}
    return {"project": project, "versions": versions, "pip_lines": pip_lines, "proofs": proofs}


@router.get("/workers")
def workers(request: Request, viewer: Reader) -> Response:
    return respond(request, viewer, Page("workers.html", _read_workers))


def _read_workers(farm: Farm, views: Views) -> dict[str, Any]:
    everyone = views.workers()
    return {
        "workers": sorted(everyone, key=lambda worker: worker.state == "retired"),
        "jobs": {worker.id: _job_summary(views, worker.job_id) for worker in everyone if worker.job_id},
        "queues": views.queues(),
        "broker_answers": farm.broker_answers,
    }


def _job_summary(views: Views, job_id: str) -> dict[str, object]:
    job = job_row(views.session, job_id)
    return {"title": job.build.project or job.build.source_filename, "python": job.python, "arch": job.arch}
