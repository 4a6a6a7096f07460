"""Reads rows as the API's resources. The REST routes and the dashboard share these."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from functools import cached_property
from typing import Any, Literal

from sqlalchemy import Select, func, select
from sqlalchemy.orm import Session, selectinload

from allwheel._api.builds import (
    UNFINISHED,
    Build,
    Failure,
    Group,
    JobStatus,
    Page,
    Project,
    StageStatus,
    Wheel,
)
from allwheel._api.operators import Queue, Token, Worker
from allwheel._cpu.levels import LEVELS
from allwheel._model.report import Report
from allwheel_service.auth.tokens import Caller
from allwheel_service.builds import filters as build_filters
from allwheel_service.builds import privacy
from allwheel_service.builds.reports import stored_report, summaries_of_build, verdict_of_wheel
from allwheel_service.db.models import BuildRow, JobRow, ProjectRow, TokenRow, WheelRow, WorkerRow
from allwheel_service.db.rows import build_row, group_row, published_wheels, row_id
from allwheel_service.errors import ApiError
from allwheel_service.farm import Farm
from allwheel_service.scheduling import event_log
from allwheel_service.scheduling.fleet import Fleet
from allwheel_service.store import StoreUnavailableError

_WHOLE_BUILDS = select(BuildRow).options(selectinload(BuildRow.jobs), selectinload(BuildRow.wheels))
_WITHHELD = (
    "The build has a workload or an environment, so its output is private. Use a token with the"
    " project's upload role."
)


def token_of(row: TokenRow, secret: str | None = None) -> Token:
    return Token(
        id=str(row.id),
        name=row.name,
        role=row.role,
        projects=row.projects,
        created_at=_moment(row.created_at),
        revoked=row.revoked_at is not None,
        secret=secret,
    )


def _moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def _moment_if_set(seconds: float | None) -> datetime | None:
    return None if seconds is None else _moment(seconds)


def _without_output(job: JobStatus) -> JobStatus:
    # With no last event, a client that waits asks for none.
    failure = job.failure and job.failure.model_copy(update={"cause": _WITHHELD, "log_tail": ""})
    stages = [stage.model_copy(update={"text": ""}) for stage in job.stages]
    return job.model_copy(
        update={"failure": failure, "stages": stages, "interruption": None, "last_event_id": 0}
    )


class Views:
    def __init__(
        self,
        farm: Farm,
        session: Session,
        base_url: str,
        find_reader: Callable[[], Caller | None] = lambda: None,
    ) -> None:
        """`find_reader` tells who looks. It is asked only about something private."""
        self._find_reader = find_reader
        self.session = session
        self._farm = farm
        self.base_url = base_url

    @cached_property
    def fleet(self) -> Fleet:
        return Fleet(self.session, self._farm.settings.lease_seconds)

    @cached_property
    def _reader(self) -> Caller | None:
        return self._find_reader()

    def may_see_private(self, project: str | None) -> bool:
        """A likely name is not enough."""
        return bool(self._reader and self._reader.may_change(project))

    def may_read_output(self, build: BuildRow) -> bool:
        return not privacy.has_private_output(build) or self.may_see_private(build.project)

    def options(self, stored: dict[str, Any], project: str | None) -> dict[str, Any]:
        """Whatever shows a build's, job's or follow's options gets them here."""
        is_open = not stored.get("environment") or self.may_see_private(project)
        return stored if is_open else privacy.masked_options(stored)

    def report(self, sha256: str | None, build: BuildRow) -> Report | None:
        report = stored_report(self._farm, sha256)
        is_open = not privacy.has_environment(build) or self.may_see_private(build.project)
        return privacy.masked_report(report, build) if report and not is_open else report

    def check_output(self, build: BuildRow) -> None:
        """Every route that gives out a job's events calls this first."""
        if not self.may_read_output(build):
            raise (
                ApiError(403, "forbidden", _WITHHELD)
                if self._reader
                else ApiError(401, "no_token", _WITHHELD)
            )

    def build(self, build_id: str) -> Build:
        return self._build(build_row(self.session, build_id))

    def builds(
        self,
        *,
        project: str | None = None,
        search: str | None = None,
        state: str | None = None,
        after: str | None = None,
        limit: int = 50,
        one_per_group: bool = False,
    ) -> Page[Build]:
        """Newest first. With `one_per_group`, a group's newest build stands for it."""
        query = _WHOLE_BUILDS
        if project:
            query = query.where(build_filters.of_project(project))
        if search:
            query = query.where(build_filters.name_holds(search))
        if one_per_group:
            query = query.where(build_filters.alone_or_newest_of_group())
        if state:
            query = query.where(BuildRow.state == state)
        if after:
            query = query.where(BuildRow.id < row_id(after))
        return self._page_of(query.order_by(BuildRow.id.desc()), limit)

    def waiting_builds(self, limit: int) -> Page[Build]:
        """Those with a job that could start, oldest first. `next` is set if there are more."""
        return self._page_of(
            _WHOLE_BUILDS.where(build_filters.has_job_ready()).order_by(BuildRow.id), limit
        )

    def group(self, group_id: str) -> Group:
        row = group_row(self.session, group_id)
        builds = self.session.scalars(
            _WHOLE_BUILDS.where(BuildRow.id.in_(row.build_ids)).order_by(BuildRow.id)
        )
        return Group(
            id=str(row.id),
            name=row.name,
            sent_at=_moment(row.sent_at),
            builds=list(map(self._build, builds)),
            not_sent=row.not_sent,
            skipped=row.skipped,
            url=f"{self.base_url}/groups/{row.id}",
        )

    def _page_of(self, query: Select[BuildRow], limit: int) -> Page[Build]:
        rows = self.session.scalars(query.limit(limit + 1)).all()
        items = [self._build(row) for row in rows[:limit]]
        return Page[Build](items=items, next=items[-1].id if len(rows) > limit else None)

    def projects(self, *, after: str | None = None, limit: int = 100) -> Page[Project]:
        later = ProjectRow.name > (after if after and after.isprintable() else "")
        names = self.session.scalars(
            select(ProjectRow.name).where(later).order_by(ProjectRow.name).limit(limit + 1)
        )
        items = [Project(name=name) for name in names]
        return Page[Project](
            items=items[:limit], next=items[limit - 1].name if len(items) > limit else None
        )

    def wheels(self, project: str) -> list[Wheel]:
        return [self.wheel(row) for row in published_wheels(self.session, project)]

    def wheel(self, row: WheelRow) -> Wheel:
        assert row.published_at is not None
        files, verdict = f"{self.base_url}/files", None
        with suppress(StoreUnavailableError):
            verdict = verdict_of_wheel(self._farm, row)
        return Wheel(
            filename=row.filename,
            project=row.project,
            version=row.version,
            build_id=str(row.build_id),
            sha256=row.sha256,
            size=row.size,
            url=f"{files}/{row.filename}",
            report_url=f"{files}/{row.filename}.report.json",
            symbols_url=row.symbols_filename and f"{files}/{row.symbols_filename}",
            published_at=_moment(row.published_at),
            yanked=row.yanked_reason is not None,
            yanked_reason=row.yanked_reason or "",
            verdict=verdict,
        )

    def workers(self) -> list[Worker]:
        return [self.worker(row) for row in self.fleet.everyone]

    def worker(self, row: WorkerRow) -> Worker:
        job = self.fleet.running.get(row.id)
        return Worker(
            id=row.id,
            name=row.name,
            state=self._worker_state(row),
            cpu=row.cpu,
            arch=row.arch,
            levels=row.levels,
            runner=row.runner,
            last_seen_at=_moment(row.last_seen_at),
            build_id=str(job.build_id) if job else None,
            job_id=str(job.id) if job else None,
        )

    def queues(self) -> list[Queue]:
        group = (JobRow.top_level, JobRow.state)
        counted = select(*group, func.count()).where(JobRow.state.in_(UNFINISHED)).group_by(*group)
        counts = Counter(
            {(level, state): count for level, state, count in self.session.execute(counted)}
        )
        queues = [
            Queue(
                level=level.name,
                queued=counts[level.name, "queued"],
                running=counts[level.name, "running"],
            )
            for level in LEVELS
        ]
        return [
            queue
            for queue in queues
            if queue.queued or queue.running or self.fleet.workers_for(queue.level)
        ]

    def jobs_without_level(self) -> int:
        """They are in no queue, as no worker has told which levels there are."""
        return (
            self.session.scalar(
                select(func.count()).where(JobRow.state == "queued", JobRow.top_level.is_(None))
            )
            or 0
        )

    def _worker_state(self, row: WorkerRow) -> Literal["idle", "busy", "offline", "retired"]:
        if row.retired:
            return "retired"
        if not self.fleet.is_online(row):
            return "offline"
        return "busy" if row.id in self.fleet.running else "idle"

    def _build(self, row: BuildRow) -> Build:
        is_withheld = not self.may_read_output(row)
        jobs = [_without_output(job) if is_withheld else job for job in map(self._job, row.jobs)]
        summaries = summaries_of_build(self._farm, row)
        return Build(
            id=str(row.id),
            state=row.state,
            project=row.project,
            version=row.version,
            source_filename=row.source_filename,
            source_sha256=row.source_sha256,
            workload_filename=row.workload_filename,
            output_withheld=is_withheld,
            options=self.options(row.options, row.project),
            likely_project=None if row.project else row.likely_project,
            group_id=str(row.group_id) if row.group_id else None,
            retry_of=str(row.retry_of) if row.retry_of else None,
            created_at=_moment(row.created_at),
            started_at=_moment_if_set(row.started_at),
            finished_at=_moment_if_set(row.finished_at),
            failure=next((job.failure for job in jobs if job.failure), None),
            jobs=jobs,
            wheels=(
                [self.wheel(wheel) for wheel in sorted(row.wheels, key=WheelRow.sort_key)]
                if row.state == "succeeded"
                else []
            ),
            url=f"{self.base_url}/builds/{row.id}",
            links_url=(
                f"{self.base_url}/builds/{row.id}/links" if row.state == "succeeded" else None
            ),
            summary=summaries[0].sentence if summaries else None,
            proof="; ".join(dict.fromkeys(str(each.proof) for each in summaries)) or None,
            gain="; ".join(dict.fromkeys(each.gain for each in summaries if each.gain)) or None,
        )

    def _job(self, row: JobRow) -> JobStatus:
        levels = row.levels or {}
        return JobStatus(
            id=str(row.id),
            python=row.python,
            arch=row.arch,
            state=row.state,
            levels=levels.get("shipped", []),
            untested_levels=levels.get("untested", []),
            tests_only=row.tested_wheel is not None,
            waiting_for=self._wait_reason(row) if row.state == "queued" else None,
            interruption=event_log.last_note(self.session, row) if row.state == "queued" else None,
            attempts=row.attempts,
            worker=row.worker_name,
            started_at=_moment_if_set(row.started_at),
            finished_at=_moment_if_set(row.finished_at),
            stages=[StageStatus.model_validate(stage) for stage in row.stages],
            last_event_id=row.last_event_id,
            failure=Failure.model_validate(row.failure) if row.failure else None,
            report_url=row.report_sha256 and f"{self.base_url}/api/v1/jobs/{row.id}/report",
        )

    def _wait_reason(self, job: JobRow) -> str:
        if not job.top_level:
            return "the farm's first worker; start one with 'allwheel worker'"
        if job.held_back:
            oldest = next(other for other in job.build.jobs if other.arch == job.arch)
            return f"the job for Python {oldest.python}, whose wheel may cover this Python too"
        if not self._farm.broker_answers:
            return "the broker, which does not answer"
        return self.fleet.wait_reason(job.top_level)
