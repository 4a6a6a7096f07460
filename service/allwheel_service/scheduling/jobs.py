"""The state machine of jobs and builds. Every function here runs inside `Database.writing`."""

import secrets
import time

from sqlalchemy.orm import Session

from allwheel._api.builds import UNFINISHED, Failure, State, Verdict
from allwheel._api.workers import Claim
from allwheel._model.target import wheel_covers
from allwheel._source.planner import LevelChoice
from allwheel_service.db import clock
from allwheel_service.db.models import (
    BuildRow,
    DeliveryRow,
    JobRow,
    ProjectRow,
    WheelRow,
    WorkerRow,
)
from allwheel_service.errors import ApiError
from allwheel_service.scheduling import event_log
from allwheel_service.settings import ServiceSettings

# The worker enforces the time limit. The service steps in this much later, which leaves time to
# move the files.
DEADLINE_GRACE = 900


def set_levels(job: JobRow, choice: LevelChoice) -> None:
    """Stores a job's levels, and the highest tested one, which decides its queue."""
    job.levels = {key: [level.name for level in levels] for key, levels in vars(choice).items()}
    job.top_level = [level.name for level in choice.shipped if level not in choice.untested][-1]


def claim(
    session: Session, settings: ServiceSettings, job_id: int, request: Claim
) -> JobRow | None:
    """Starts an attempt of the job on the worker that asks.

    None if the message that led here was a duplicate, or reached the wrong worker.
    """
    job = session.get(JobRow, job_id)
    if job and job.state == "running" and job.lease == request.lease:
        return job
    if not job or job.state != "queued" or job.held_back:
        return None
    worker = session.get(WorkerRow, request.worker_id)
    if not worker or not _may_run(worker, job, settings):
        job.sent_at = None
        return None

    now = clock.now(session)
    job.state, job.started_at = "running", time.time()
    job.worker_id, job.worker_name = worker.id, worker.name
    job.lease, job.lease_expires_at = request.lease, now + settings.lease_seconds
    job.deadline = now + worker.time_limit + DEADLINE_GRACE
    job.attempts += 1
    # A restored farm counts the same numbers again, and cannot tell that it was restored. So
    # chance, and no count, keeps a file's name from getting a second content. Installers rank by
    # the number first.
    job.build_tag = f"{job.build_id}r{secrets.token_hex(3)}"
    job.stages, job.attempt_events, job.attempt_log_size = [], 0, 0
    job.build.state = "running"
    job.build.started_at = job.build.started_at or job.started_at
    event_log.note(session, job, f"Attempt {job.attempts} runs on {worker.name} ({worker.cpu}).")
    return job


def _may_run(worker: WorkerRow, job: JobRow, settings: ServiceSettings) -> bool:
    isolated_enough = worker.runner != "host" or settings.allow_host_runner is not False
    return isolated_enough and not worker.retired and job.top_level in worker.levels


def held_job(session: Session, job_id: int, lease: str) -> JobRow:
    """The job, if `lease` still holds it.

    A lease that ran out holds until the sweeper takes it away.
    """
    job = session.get(JobRow, job_id)
    if not job or not job.lease or not secrets.compare_digest(job.lease.encode(), lease.encode()):
        raise ApiError(409, "lease_lost", "The job has ended, or has gone to another worker.")
    return job


def give_back(session: Session, job: JobRow, reason: str) -> None:
    """Queues the job again, and does not count the attempt."""
    job.attempts -= 1
    _queue_again(session, job, reason)


def lose(session: Session, settings: ServiceSettings, job: JobRow, reason: str) -> None:
    """Queues the job again after an attempt that ended through no known fault of the project.

    If that was its last attempt, it fails.
    """
    if job.attempts < settings.max_attempts:
        _queue_again(session, job, reason)
        return
    cause = (
        f"{reason} That was attempt {job.attempts}, the last. Check the workers' logs and memory,"
        " then retry."
    )
    fail(session, job, Failure(cause=cause))


def fail(session: Session, job: JobRow, failure: Failure) -> None:
    """Fails the job and its build, and cancels the build's other jobs."""
    job.failure = failure.model_dump()
    event_log.note(session, job, f"Failed: {failure.cause}")
    _end(job, "failed")
    _stop_build(
        session,
        job.build,
        "failed",
        f"Stopped, as the job for Python {job.python} on {job.arch} failed.",
    )


def cancel(session: Session, build: BuildRow, by: str) -> None:
    if build.state in UNFINISHED:
        _stop_build(session, build, "cancelled", f"Cancelled by {by}.")
    elif build.state != "cancelled":
        raise ApiError(
            409,
            "finished",
            f"Build {build.id} has already {build.state}: there is nothing to cancel.",
        )


def succeed(
    session: Session, job: JobRow, report_sha256: str, verdict: Verdict, wheel: WheelRow | None
) -> None:
    """Records a job's result, and publishes the build after its last job.

    `wheel` is None if the job only tested another job's.
    """
    build = job.build
    twins = (other for other in build.wheels if wheel and other.tags == wheel.tags)
    if twin := next(twins, None):
        # Two Pythons built the same abi3 wheel side by side. Only tests of the bytes that we
        # publish count.
        job.tested_wheel = twin.filename
        give_back(
            session, job, "Another job built the same abi3 wheel first, so this one will test that."
        )
        return
    job.report_sha256 = report_sha256
    _end(job, "succeeded")
    judged = wheel or job.wheel_to_test
    assert judged
    judged.has_reference = judged.has_reference or bool(job.reference_sha256)
    if wheel or verdict == "held":
        judged.verdict = verdict
    if wheel:
        build.wheels.append(wheel)
        build.project, build.version = wheel.project, wheel.version
        for other in build.jobs:
            if other.held_back and other.arch == job.arch:
                other.held_back = False
                other.tested_wheel = (
                    wheel.filename if wheel_covers(wheel.filename, other.python) else None
                )
    if all(other.state == "succeeded" for other in build.jobs):
        _end_build(session, build, "succeeded")
        for each in build.wheels:
            each.published_at = build.finished_at
        session.merge(ProjectRow(name=build.project))
    else:
        _wait_unless_running(build)


def _queue_again(session: Session, job: JobRow, reason: str) -> None:
    event_log.note(session, job, f"{reason} The job is queued again.")
    job.state = "queued"
    job.lease = job.sent_at = job.started_at = job.worker_id = job.worker_name = None
    job.stages = []
    _wait_unless_running(job.build)


def _wait_unless_running(build: BuildRow) -> None:
    if not any(job.state == "running" for job in build.jobs):
        build.state = "queued"


def _end(job: JobRow, state: State) -> None:
    job.state, job.finished_at, job.lease = state, time.time(), None
    event_log.stop_stages(job)


def _end_build(session: Session, build: BuildRow, state: State) -> None:
    build.state, build.finished_at = state, time.time()
    session.merge(DeliveryRow(build_id=build.id))


def _stop_build(session: Session, build: BuildRow, state: State, reason: str) -> None:
    _end_build(session, build, state)
    for job in build.jobs:
        if job.state in UNFINISHED:
            event_log.note(session, job, reason)
            _end(job, "cancelled")
