"""The workers' routes. Those of a job need its lease, beside a worker's token."""

import time
from typing import Annotated

import anyio.to_thread
from fastapi import APIRouter, Header, Path, Request, Response
from sqlalchemy import bindparam, select, update
from sqlalchemy.orm import Session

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
from allwheel_service.builds import results
from allwheel_service.db import clock
from allwheel_service.db.models import JobRow, WorkerRow
from allwheel_service.errors import ApiError, not_found
from allwheel_service.farm import Farm
from allwheel_service.routes.access import (
    IS_WORKER,
    TheFarm,
    allows_host_runner,
    check_version,
    is_other_version,
)
from allwheel_service.routes.downloads import waiting_for_store
from allwheel_service.routes.files import stored_file
from allwheel_service.scheduling import event_log, jobs
from allwheel_service.store import DAY, Incoming

router = APIRouter(
    prefix="/internal", dependencies=[IS_WORKER], include_in_schema=False, max_body_size=4 * 2**20
)
# Its one route streams, and applies the operator's limit itself.
files_router = APIRouter(prefix="/internal", dependencies=[IS_WORKER], include_in_schema=False)

JobId = Annotated[int, Path(ge=0, lt=2**31)]
Lease = Annotated[str, Header(alias=LEASE_HEADER)]

_STILL_THERE = (
    update(WorkerRow)
    .where(WorkerRow.id == bindparam("worker"))
    .values(last_seen_at=bindparam("at"), seen_on_clock=clock.NOW, stopped=False)
    .returning(WorkerRow.retired)
)


@router.put("/workers/{worker_id}")
def announce(
    worker_id: Annotated[str, Path(pattern="^[0-9a-f]{12}$")],
    body: Presence,
    request: Request,
    response: Response,
    farm: TheFarm,
) -> PresenceReply:
    settings = farm.settings
    # A refusal ends a worker at once, so one from before an upgrade first finishes its job.
    if not (
        is_other_version(request) and (body.phase == "stopped" or _has_job(farm, worker_id, body))
    ):
        check_version(request, response)
    if body.runner == "host" and not allows_host_runner(request):
        message = (
            "This service refuses the host runner, which isolates nothing. "
            "Use --runner container, or set ALLWHEEL_ALLOW_HOST_RUNNER=1 on the service."
        )
        raise ApiError(403, "host_runner", message)
    # Every worker says this every few seconds, so it neither takes the database's lock nor wakes the scheduler.
    retired = (
        farm.database.apply(_STILL_THERE, worker=worker_id, at=time.time())
        if body.phase == "running"
        else None
    )
    if retired is None:
        retired = _register(farm, worker_id, body)
    embedded = settings.broker if settings.broker.startswith(EMBEDDED_BROKER) else None
    return PresenceReply(
        retired=retired, lease_seconds=settings.lease_seconds, embedded_broker=embedded
    )


def _has_job(farm: Farm, worker_id: str, body: Presence) -> bool:
    running = select(JobRow.id).where(JobRow.state == "running", JobRow.worker_id == worker_id)
    with farm.database.reading() as session:
        return body.phase == "running" and session.scalar(running) is not None


def _register(farm: Farm, worker_id: str, body: Presence) -> bool:
    """Returns whether the worker is retired."""
    with farm.changing() as session:
        known = session.get(WorkerRow, worker_id)
        retired = bool(known and known.retired and body.phase != "starting")
        seen = {"last_seen_at": time.time(), "seen_on_clock": clock.now(session)}
        state = {**seen, "stopped": body.phase == "stopped", "retired": retired}
        worker = session.merge(
            WorkerRow(id=worker_id, **body.model_dump(exclude={"phase"}), **state)
        )
        if body.phase != "running":
            jobs.lose_jobs_of(session, farm.settings, worker)
            _forget_replaced(session, worker, farm.settings.lease_seconds)
    return retired


def _forget_replaced(session: Session, worker: WorkerRow, lease_seconds: float) -> None:
    """Workers that live for one job would pile up. One of each kind stays, so that its levels stay known."""
    is_offline = WorkerRow.stopped | (
        WorkerRow.seen_on_clock < worker.seen_on_clock - lease_seconds
    )
    for old in session.scalars(
        select(WorkerRow).where(is_offline, WorkerRow.last_seen_at < time.time() - DAY)
    ).all():
        if old.retired or (
            not worker.retired and (old.arch, old.levels) == (worker.arch, worker.levels)
        ):
            session.delete(old)


@router.post("/jobs/{job_id}/claim")
def claim(job_id: JobId, body: Claim, request: Request, farm: TheFarm) -> Assignment | None:
    if is_other_version(request):
        decline(job_id, farm)
        return None
    with farm.changing() as session:
        job = jobs.claim(session, farm.settings, job_id, body)
        return _assignment(job) if job else None


def _assignment(job: JobRow) -> Assignment:
    tested = [wheel for wheel in job.build.wheels if wheel.filename == job.tested_wheel]
    name, sha256 = job.reference_filename, job.reference_sha256
    return Assignment(
        # A name that was learned by running the project's code must not choose a cache.
        project=job.share if job.share == job.build.project else None,
        build_tag=job.build_tag or str(job.build_id),
        python=job.python,
        arch=job.arch,
        options=job.options,
        **(job.levels or {}),
        source_filename=job.build.source_filename,
        source_sha256=job.build.source_sha256,
        wheel=StoredFile(filename=tested[0].filename, sha256=tested[0].sha256) if tested else None,
        build_jobs=[
            PlannedJob(python=each.python, arch=each.arch, options=each.options)
            for each in job.build.jobs
        ],
        reference=StoredFile(filename=name, sha256=sha256) if name and sha256 else None,
        workload_sha256=job.build.workload_sha256,
        needs_isolation=job.build.needs_isolation,
    )


@router.post("/jobs/{job_id}/decline", status_code=204)
def decline(job_id: JobId, farm: TheFarm) -> None:
    """A worker that cannot do the job took its message, so another must be sent."""
    with farm.changing() as session:
        if job := session.get(JobRow, job_id):
            job.sent_at = None


@router.get("/jobs/{job_id}/files/{sha256}")
def get_input(
    job_id: JobId, sha256: str, lease: Lease, request: Request, farm: TheFarm
) -> Response:
    with farm.database.reading() as session:
        assignment = _assignment(jobs.held_job(session, job_id, lease))
    wheels = [each.sha256 for each in (assignment.wheel, assignment.reference) if each]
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
        await waiting_for_store(request, lambda: keep(incoming))


@router.post("/jobs/{job_id}/outcome", status_code=204)
async def finish(
    job_id: JobId, lease: Lease, body: Outcome, request: Request, farm: TheFarm
) -> None:
    if success := body.success:
        await waiting_for_store(request, lambda: results.take_success(farm, job_id, lease, success))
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
