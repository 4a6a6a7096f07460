"""The workers' routes. Those of a job need its lease, beside a worker's token."""

from functools import partial
from typing import Annotated

import anyio.to_thread
from fastapi import APIRouter, Header, Path, Request, Response
from sqlalchemy import select

from allwheel._api.workers import (
    CHECKSUM_HEADER,
    EMBEDDED_BROKER,
    LEASE_HEADER,
    Assignment,
    Claim,
    Heartbeat,
    Outcome,
    PlannedJob,
    Presence,
    PresenceReply,
    StoredFile,
)
from allwheel._errors import TooLargeError
from allwheel._model.target import Target
from allwheel_service.builds import results
from allwheel_service.db import clock
from allwheel_service.db.models import IS_PUBLISHED, JobRow, WheelRow
from allwheel_service.errors import ApiError, not_found
from allwheel_service.farm import Farm
from allwheel_service.index.dependencies import is_rebuild, parsed, private_wheels
from allwheel_service.routes.access import (
    IS_WORKER,
    TheFarm,
    allows_host_runner,
    check_version,
    in_pool,
    is_other_version,
)
from allwheel_service.routes.files import stored_file
from allwheel_service.scheduling import event_log, jobs
from allwheel_service.scheduling.registration import record_presence, running_on
from allwheel_service.store import Incoming
from allwheel_service.views import as_resource

router = APIRouter(
    prefix="/internal", dependencies=[IS_WORKER], include_in_schema=False, max_body_size=4 * 2**20
)
# Its one route streams, and applies the operator's limit itself.
files_router = APIRouter(prefix="/internal", dependencies=[IS_WORKER], include_in_schema=False)

JobId = Annotated[int, Path(ge=0, lt=2**31)]
Lease = Annotated[str, Header(alias=LEASE_HEADER)]


@router.put("/workers/{worker_id}")
def announce(
    worker_id: Annotated[str, Path(pattern="^[0-9a-f]{12}$")],
    body: Presence,
    request: Request,
    response: Response,
    farm: TheFarm,
) -> PresenceReply:
    """Registers a worker, or notes that it is still there or has stopped."""
    settings = farm.settings
    if not (is_other_version(request) and _may_finish(farm, worker_id, body)):
        check_version(request, response)
    if body.runner == "host" and not allows_host_runner(request):
        message = (
            "This service refuses the host runner, which isolates nothing. "
            "Use --runner container, or set ALLWHEEL_ALLOW_HOST_RUNNER=1 on the service."
        )
        raise ApiError(403, "host_runner", message)
    retired = record_presence(farm, worker_id, body)
    embedded = settings.broker if settings.broker.startswith(EMBEDDED_BROKER) else None
    return PresenceReply(
        retired=retired, lease_seconds=settings.lease_seconds, embedded_broker=embedded
    )


def _may_finish(farm: Farm, worker_id: str, presence: Presence) -> bool:
    """Whether a worker of another version is heard all the same.

    A refusal ends a worker at once, so one from before an upgrade first finishes its job.
    """
    if presence.phase != "running":
        return presence.phase == "stopped"
    with farm.database.reading() as session:
        return session.scalar(running_on(worker_id)) is not None


@router.post("/jobs/{job_id}/claim")
def claim(job_id: JobId, body: Claim, request: Request, farm: TheFarm) -> Assignment | None:
    """Gives a worker the job that its message named. Null if the job is not to be had."""
    if is_other_version(request):
        decline(job_id, farm)
        return None
    with farm.changing() as session:
        job = jobs.claim(session, farm.settings, job_id, body)
        return _assignment(job) if job else None


def _assignment(job: JobRow) -> Assignment:
    build, tested = job.build, job.wheel_to_test
    name, sha256 = job.reference_filename, job.reference_sha256
    return as_resource(
        Assignment,
        job,
        **(job.levels or {}),
        # A name that was learned by running the project's code must not choose a cache.
        project=job.share if job.share == build.project else None,
        source_filename=build.source_filename,
        source_sha256=build.source_sha256,
        wheel=tested and as_resource(StoredFile, tested),
        build_jobs=[as_resource(PlannedJob, each) for each in build.jobs],
        reference=StoredFile(filename=name, sha256=sha256) if name and sha256 else None,
        workload_sha256=build.workload_sha256,
        needs_isolation=build.needs_isolation,
    )


@router.post("/jobs/{job_id}/decline", status_code=204)
def decline(job_id: JobId, farm: TheFarm) -> None:
    """A worker that cannot do the job took its message, so another must be sent."""
    with farm.changing() as session:
        if job := session.get(JobRow, job_id):
            job.sent_at = None


@router.post("/jobs/{job_id}/private-wheels")
def find_private_wheels(
    job_id: JobId, lease: Lease, requirements: list[str], farm: TheFarm
) -> dict[str, StoredFile | None]:
    """Says which of the requirements have private names, and gives the farm's wheel for each."""
    with farm.database.reading() as session:
        job = jobs.held_job(session, job_id, lease)
        # A stranger's code must not see them, and means the public packages of those names.
        if is_rebuild(session, job.build):
            return {}
        wanted, targets = parsed(requirements), [Target(job.python, job.arch)]
        may_read = partial(_may_read, farm, job)
        wheels = private_wheels(farm, session, job.build.known_project, wanted, targets, may_read)
        return {name: as_resource(StoredFile, row) if row else None for name, row in wheels.items()}


def _may_read(farm: Farm, job: JobRow, project: str) -> bool:
    """Whether the job's code gets that project's wheels: only if its sender could read them."""
    allowed = job.build.token.projects
    return not allowed or project in allowed or farm.settings.private is False


@router.get("/jobs/{job_id}/files/{sha256}")
def get_input(
    job_id: JobId, sha256: str, lease: Lease, request: Request, farm: TheFarm
) -> Response:
    """Returns one of the files that the job is made from."""
    with farm.database.reading() as session:
        job = jobs.held_job(session, job_id, lease)
        assignment = _assignment(job)
        wheels = [each.sha256 for each in (assignment.wheel, assignment.reference) if each]
        owners = select(WheelRow.project).where(WheelRow.sha256 == sha256, IS_PUBLISHED)
        if any(_may_read(farm, job, project) for project in session.scalars(owners).all()):
            wheels.append(sha256)
    if sha256 not in (assignment.source_sha256, assignment.workload_sha256, *wheels):
        raise not_found("such input of this job", "Claim it again.")
    lost = ApiError(
        410,
        "missing_file",
        "The job's input is missing from the farm's store, or damaged. Submit it again.",
    )
    response = stored_file(request, farm, sha256, if_lost=lost)
    # A proxy's cache would hand it to whoever asks next.
    response.headers["Cache-Control"] = "no-store"
    return response


@router.post("/jobs/{job_id}/heartbeat", status_code=204)
def heartbeat(job_id: JobId, lease: Lease, body: Heartbeat, farm: TheFarm) -> None:
    """Renews the lease, and stores the job's new events."""
    with farm.database.writing() as session:
        job = jobs.held_job(session, job_id, lease)
        job.lease_expires_at = clock.now(session) + farm.settings.lease_seconds
        event_log.record(session, job, body, farm.settings.log_limit)


@files_router.post("/jobs/{job_id}/files", status_code=204)
async def put_result(
    job_id: JobId,
    lease: Lease,
    sha256: Annotated[str, Header(alias=CHECKSUM_HEADER)],
    request: Request,
    farm: TheFarm,
) -> None:
    """Stores a file that the job has made. It counts only once the outcome names it."""

    def check_lease() -> None:
        with farm.database.reading() as session:
            jobs.held_job(session, job_id, lease)

    def keep(incoming: Incoming) -> None:
        incoming.finish()
        if incoming.sha256 != sha256:
            raise ApiError(
                400, "checksum", "A result changed on its way to the service. Retry the build."
            )
        check_lease()
        farm.store.keep(incoming)

    await anyio.to_thread.run_sync(check_lease)
    with farm.store.receiving() as incoming:
        async for chunk in request.stream():
            if incoming.size + len(chunk) > farm.settings.wheel_limit:
                raise TooLargeError(
                    "A result is too large. Make it smaller, or raise ALLWHEEL_WHEEL_LIMIT."
                )
            await anyio.to_thread.run_sync(incoming.write, chunk)
        await in_pool(request, "store", lambda: keep(incoming))


@router.post("/jobs/{job_id}/outcome", status_code=204)
async def finish(
    job_id: JobId, lease: Lease, body: Outcome, request: Request, farm: TheFarm
) -> None:
    """Ends an attempt with its result or its failure, or gives the job back."""
    if success := body.success:
        await in_pool(request, "store", lambda: results.take_success(farm, job_id, lease, success))
    else:
        await anyio.to_thread.run_sync(_take_no_success, farm, job_id, lease, body)


def _take_no_success(farm: Farm, job_id: int, lease: str, body: Outcome) -> None:
    with farm.changing() as session:
        job = jobs.held_job(session, job_id, lease)
        if not body.failure:
            jobs.give_back(session, job, f"The worker {job.worker_name} was stopped.")
        elif body.try_again:
            jobs.lose(
                session,
                farm.settings,
                job,
                f"On the worker {job.worker_name}: {body.failure.cause}",
            )
        else:
            jobs.fail(session, job, body.failure)
