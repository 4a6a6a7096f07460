"""Builds, their jobs and logs, and groups of builds."""

from collections.abc import Iterator
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import StreamingResponse

from allwheel._api.builds import (
    Build,
    ByNameRequest,
    Group,
    GroupRequest,
    JobEvent,
    Page,
    ResubmitRequest,
    State,
)
from allwheel_service.builds import groups, intake, releases
from allwheel_service.db.rows import build_row, job_row
from allwheel_service.errors import not_found
from allwheel_service.farm import Farm
from allwheel_service.index.installing import install_lines
from allwheel_service.routes.access import MAY_READ, TheFarm, TheViews, Uploader, start_build
from allwheel_service.routes.files import report_file
from allwheel_service.scheduling import event_log, jobs

router = APIRouter(prefix="/api/v1", tags=["Builds"], dependencies=[MAY_READ])

After = Annotated[str | None, Query(description="The `next` of the page before.")]
Limit = Annotated[int, Query(ge=1, le=500, description="The most items to return.")]


@router.get("/builds")
def list_builds(
    views: TheViews,
    project: Annotated[str | None, Query(description="Only this project's.")] = None,
    search: Annotated[
        str | None,
        Query(description="Only those that each word fits: a name, version or `#2`."),
    ] = None,
    state: Annotated[State | None, Query(description="Only those in this state.")] = None,
    after: After = None,
    limit: Limit = 50,
) -> Page[Build]:
    """Lists builds, newest first."""
    return views.builds(project=project, search=search, state=state, after=after, limit=limit)


@router.post("/builds/by-name", status_code=202)
async def build_by_name(
    body: ByNameRequest, request: Request, farm: TheFarm, caller: Uploader
) -> Build:
    """Builds a release that the farm fetches from its upstream index. Needs the upload role."""

    start = partial(releases.build_by_name, farm, caller, body.requirement, body.options)
    return await start_build(request, caller, "upstream", start)


@router.get("/builds/{build_id}")
def get_build(build_id: str, views: TheViews) -> Build:
    """Returns a build with its jobs and, once it has succeeded, its wheels."""
    return views.build(build_id)


@router.get("/builds/{build_id}/install")
def get_install_lines(build_id: str, views: TheViews) -> dict[str, str]:
    """Returns the commands that install a build's wheels, for `pip` and for `uv`."""
    build = views.build(build_id)
    if not build.wheels:
        raise not_found(f"published wheel of build {build.id}", "Wait until it has succeeded.")
    return install_lines(views, build.wheels[0], build.links_url)


@router.post("/builds/{build_id}/cancel")
def cancel_build(build_id: str, farm: TheFarm, caller: Uploader, views: TheViews) -> Build:
    """Stops a queued or running build. Needs the upload role."""
    with farm.changing() as session:
        build = build_row(session, build_id)
        caller.check_project(build.known_project)
        jobs.cancel(session, build, caller.name)
    return views.build(build_id)


@router.post("/builds/{build_id}/retry", status_code=202)
async def retry_build(build_id: str, request: Request, farm: TheFarm, caller: Uploader) -> Build:
    """Starts a new build from a finished one's source and options. Needs the upload role.

    While that one is unfinished, the same request gives it again.
    """
    start = partial(intake.retry, farm, caller, build_id, {})
    return await start_build(request, caller, "unpacking", start)


@router.post("/builds/{build_id}/resubmit", status_code=202)
async def resubmit_build(
    build_id: str, body: ResubmitRequest, request: Request, farm: TheFarm, caller: Uploader
) -> Build:
    """Retries a build with some of its options changed, and no new upload. Needs the upload
    role.
    """
    start = partial(intake.retry, farm, caller, build_id, body.options)
    return await start_build(request, caller, "unpacking", start)


@router.get(
    "/builds/{build_id}/log",
    response_class=StreamingResponse,
    responses={200: {"content": {"text/plain": {}}}},
)
def get_log(build_id: str, farm: TheFarm, views: TheViews) -> Response:
    """Returns the logs of all the build's jobs so far, as text.

    For a build with a workload or a given `environment`, this and the jobs' events need the
    project's upload role.
    """
    views.check_output(build_row(views.session, build_id))
    return StreamingResponse(_log_text(farm, views.build(build_id)), media_type="text/plain")


def _log_text(farm: Farm, build: Build) -> Iterator[str]:
    for job in build.jobs:
        yield f"== Python {job.python} on {job.arch}\n"
        after = 0
        while after < job.last_event_id:
            with farm.database.reading() as session:
                events = event_log.events_after(session, int(job.id), after)
            if not events:
                yield "The log has expired.\n"
                break
            after = events[-1].id
            yield "".join(f"{event}\n" for event in events)


@router.get("/jobs/{job_id}/events")
def list_events(
    job_id: str,
    views: TheViews,
    after: Annotated[
        int, Query(ge=0, lt=2**31, description="The id of the last event that you have.")
    ] = 0,
    limit: Annotated[int, Query(ge=1, le=5000, description="The most items to return.")] = 5000,
) -> Page[JobEvent]:
    """Lists a job's events in order. To follow a running job, ask again with the last id."""
    job = job_row(views.session, job_id)
    views.check_output(job.build)
    events = event_log.events_after(views.session, job.id, after, limit)
    more = events and events[-1].id < job.last_event_id
    return Page[JobEvent](items=events, next=str(events[-1].id) if more else None)


@router.get("/jobs/{job_id}/report")
def get_report(job_id: str, request: Request, views: TheViews) -> Response:
    """Returns the report of a job that has succeeded."""
    job = job_row(views.session, job_id)
    none = not_found(
        f"report of job {job.id}", "The job has not succeeded, or its report has expired."
    )
    if not job.report_sha256:
        raise none
    if_lost = None if job.build.state == "succeeded" else none
    return report_file(request, views, job.report_sha256, job.build, if_lost)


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
