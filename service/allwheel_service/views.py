"""Reads rows as the API's resources, for one reader. The routes and the dashboard share these."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any, TypeVar

from packaging.utils import canonicalize_name
from pydantic import BaseModel
from sqlalchemy import ColumnElement, Select, and_, false, func, or_, select, true
from sqlalchemy.orm import Session, aliased, selectinload

from allwheel._api.builds import UNFINISHED, Build, Group, JobStatus, Page, Project, Wheel
from allwheel._api.operators import Queue, Worker
from allwheel._cpu.levels import LEVELS
from allwheel._model.report import Report
from allwheel_service.auth.limits import limit_to_projects
from allwheel_service.auth.tokens import Caller
from allwheel_service.builds import privacy
from allwheel_service.builds.reports import stored_report, summaries_of_build, verdict_of_wheel
from allwheel_service.db.models import (
    BuildRow,
    GroupRow,
    JobRow,
    ProjectRow,
    Row,
    WheelRow,
    WorkerRow,
)
from allwheel_service.db.rows import build_row, group_row, row_id, row_name
from allwheel_service.errors import ApiError
from allwheel_service.farm import Farm
from allwheel_service.scheduling import event_log
from allwheel_service.scheduling.fleet import Fleet
from allwheel_service.store import StoreUnavailableError

_WHOLE_BUILDS = select(BuildRow).options(
    selectinload(BuildRow.jobs), selectinload(BuildRow.wheels), selectinload(BuildRow.token)
)

_LATER = aliased(BuildRow)
_LATER_IN_GROUP = select(_LATER.id).where(
    _LATER.group_id == BuildRow.group_id, _LATER.id > BuildRow.id
)
_LONGEST_SEARCH = 200
_WITHHELD = (
    "The build has a workload or an environment, so its output is private. Use a token with the"
    " project's upload role."
)


_Resource = TypeVar("_Resource", bound=BaseModel)


def as_resource(kind: type[_Resource], row: Row, **fields: object) -> _Resource:
    """A resource whose fields, unless they are given, are the row's columns of the same name."""
    shared = kind.model_fields.keys() & row.__table__.columns.keys()
    return kind.model_validate({name: getattr(row, name) for name in shared} | fields)


def _without_output(job: JobStatus) -> JobStatus:
    # With no last event, a client that waits asks for none.
    failure = job.failure and job.failure.model_copy(update={"cause": _WITHHELD, "log_tail": ""})
    stages = [stage.model_copy(update={"text": ""}) for stage in job.stages]
    return job.model_copy(
        update={"failure": failure, "stages": stages, "interruption": None, "last_event_id": 0}
    )


def _is_of_project(project: str) -> ColumnElement[bool]:
    name = canonicalize_name(row_name(project))
    return (BuildRow.project == name) | (
        BuildRow.project.is_(None) & (BuildRow.likely_project == name)
    )


def _is_found_by(text: str) -> ColumnElement[bool]:
    """The condition for a search, each of whose words must fit."""
    if not text.isprintable() or len(text) > _LONGEST_SEARCH:
        return false()
    return and_(true(), *map(_fits_word, text.replace("==", " ").split()))


def _fits_word(word: str) -> ColumnElement[bool]:
    """A word is a build's number, a part of its name, or its version's start.

    While the version is unknown, the build goes by its file's name too.
    """
    name = func.coalesce(BuildRow.project, BuildRow.likely_project)
    return or_(
        BuildRow.id == row_id(word.removeprefix("#")),
        name.contains(canonicalize_name(word), autoescape=True),
        BuildRow.version.startswith(word, autoescape=True),
        BuildRow.version.is_(None) & BuildRow.source_filename.icontains(word, autoescape=True),
    )


class Views:
    """What one reader may see of the farm, through one session."""

    def __init__(self, farm: Farm, session: Session, base_url: str, reader: Caller | None) -> None:
        if reader and reader.is_confined:
            limit_to_projects(session, reader)
        self._reader = reader
        self.session = session
        self.farm = farm
        self.base_url = base_url

    @cached_property
    def fleet(self) -> Fleet:
        return Fleet(self.session, self.farm.settings.lease_seconds)

    def may_read(self, project: str) -> bool:
        return not self._reader or self._reader.may_read(project)

    def may_see_private(self, project: str | None) -> bool:
        """Whether the reader has the project's upload role. A likely name is not enough."""
        return bool(self._reader and self._reader.may_change(project))

    def may_read_output(self, build: BuildRow) -> bool:
        return not privacy.has_private_output(build) or self.may_see_private(build.project)

    def options(self, stored: dict[str, Any], project: str | None) -> dict[str, Any]:
        """Stored options, masked if the reader may not see them.

        Whatever shows a build's, job's or follow's options gets them here.
        """
        is_open = not stored.get("environment") or self.may_see_private(project)
        return stored if is_open else privacy.masked_options(stored)

    def report(self, sha256: str | None, build: BuildRow) -> Report | None:
        report = stored_report(self.farm, sha256)
        is_open = not privacy.has_environment(build) or self.may_see_private(build.project)
        return privacy.masked_report(report, build) if report and not is_open else report

    def check_output(self, build: BuildRow) -> None:
        """Refuses a reader who may not see the build's output.

        Every route that gives out a job's events calls this first.
        """
        if self.may_read_output(build):
            return
        if self._reader:
            raise ApiError(403, "forbidden", _WITHHELD)
        raise ApiError(401, "no_token", _WITHHELD)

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
            query = query.where(_is_of_project(project))
        if search:
            query = query.where(_is_found_by(search))
        if one_per_group:
            is_group_hidden = BuildRow.group_id.not_in(select(GroupRow.id))
            query = query.where(~_LATER_IN_GROUP.exists() | is_group_hidden)
        if state:
            query = query.where(BuildRow.state == state)
        if after:
            query = query.where(BuildRow.id < row_id(after))
        return self._page_of(query.order_by(BuildRow.id.desc()), limit)

    def waiting_builds(self, limit: int) -> Page[Build]:
        """Those with a job that could start, oldest first. `next` is set if there are more."""
        ready = select(JobRow.build_id).where(JobRow.state == "queued", ~JobRow.held_back)
        return self._page_of(
            _WHOLE_BUILDS.where(BuildRow.id.in_(ready)).order_by(BuildRow.id), limit
        )

    def group(self, group_id: str) -> Group:
        row = group_row(self.session, group_id)
        builds = self.session.scalars(
            _WHOLE_BUILDS.where(BuildRow.id.in_(row.build_ids)).order_by(BuildRow.id)
        )
        return as_resource(
            Group,
            row,
            id=str(row.id),
            builds=list(map(self._build, builds)),
            url=f"{self.base_url}/groups/{row.id}",
        )

    def _page_of(self, query: Select[BuildRow], limit: int) -> Page[Build]:
        rows = self.session.scalars(query.limit(limit + 1)).all()
        items = [self._build(row) for row in rows[:limit]]
        return Page[Build](items=items, next=items[-1].id if len(rows) > limit else None)

    def projects(self, *, after: str | None = None, limit: int = 100) -> Page[Project]:
        later = ProjectRow.name > row_name(after or "")
        names = self.session.scalars(
            select(ProjectRow.name).where(later).order_by(ProjectRow.name).limit(limit + 1)
        )
        items = [Project(name=name) for name in names]
        return Page[Project](
            items=items[:limit], next=items[limit - 1].name if len(items) > limit else None
        )

    def wheel(self, row: WheelRow) -> Wheel:
        url, verdict = f"{self.base_url}/files/", None
        with suppress(StoreUnavailableError):
            verdict = verdict_of_wheel(self.farm, row)
        return as_resource(
            Wheel,
            row,
            build_id=str(row.build_id),
            url=url + row.filename,
            report_url=f"{url}{row.filename}.report.json",
            provenance_url=row.provenance_sha256 and f"{url}{row.filename}.intoto.jsonl",
            symbols_url=row.symbols_filename and url + row.symbols_filename,
            yanked=row.yanked_reason is not None,
            yanked_reason=row.yanked_reason or "",
            verdict=verdict,
        )

    def workers(self) -> list[Worker]:
        return [self.worker(row) for row in self.fleet.everyone]

    def worker(self, row: WorkerRow) -> Worker:
        job = self.fleet.running.get(row.id)
        if row.retired:
            state = "retired"
        elif row.id in self.fleet.online_ids:
            state = "busy" if row.id in self.fleet.busy_ids else "idle"
        else:
            state = "offline"
        return as_resource(
            Worker, row, state=state, build_id=job and str(job.build_id), job_id=job and str(job.id)
        )

    def queues(self) -> list[Queue]:
        """The jobs of each level that has a job or a worker."""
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
        """How many jobs are in no queue, as no worker has told which levels there are."""
        count = select(func.count(JobRow.id)).filter_by(state="queued", top_level=None)
        return self.session.execute(count).scalar_one()

    def _build(self, row: BuildRow) -> Build:
        is_withheld = not self.may_read_output(row)
        jobs = [_without_output(job) if is_withheld else job for job in map(self._job, row.jobs)]
        summaries = summaries_of_build(self.farm, row)
        url = f"{self.base_url}/builds/{row.id}"
        group = self.session.get(GroupRow, row.group_id) if row.group_id else None
        wheels = sorted(row.wheels, key=WheelRow.sort_key) if row.state == "succeeded" else []
        return as_resource(
            Build,
            row,
            id=str(row.id),
            output_withheld=is_withheld,
            options=self.options(row.options, row.project),
            likely_project=None if row.project else row.likely_project,
            group_id=group and str(group.id),
            sent_by=row.token.name,
            retry_of=row.retry_of and str(row.retry_of),
            failure=next((job.failure for job in jobs if job.failure), None),
            jobs=jobs,
            wheels=list(map(self.wheel, wheels)),
            url=url,
            links_url=f"{url}/links" if wheels else None,
            summary=summaries[0].sentence if summaries else None,
            proof="; ".join(dict.fromkeys(str(each.proof) for each in summaries)) or None,
            gain="; ".join(dict.fromkeys(each.gain for each in summaries if each.gain)) or None,
        )

    def _job(self, row: JobRow) -> JobStatus:
        levels, is_queued = row.levels or {}, row.state == "queued"
        return as_resource(
            JobStatus,
            row,
            id=str(row.id),
            levels=levels.get("shipped", []),
            untested_levels=levels.get("untested", []),
            tests_only=row.tested_wheel is not None,
            waiting_for=self._wait_reason(row) if is_queued else None,
            interruption=event_log.last_note(self.session, row) if is_queued else None,
            worker=row.worker_name,
            report_url=row.report_sha256 and f"{self.base_url}/api/v1/jobs/{row.id}/report",
        )

    def _wait_reason(self, job: JobRow) -> str:
        if not job.top_level:
            return "the farm's first worker; start one with 'allwheel worker'"
        if job.held_back:
            oldest = next(other for other in job.build.jobs if other.arch == job.arch)
            return f"the job for Python {oldest.python}, whose wheel may cover this Python too"
        if not self.farm.broker_answers:
            return "the broker, which does not answer"
        return self.fleet.wait_reason(job.top_level)


@contextmanager
def open_views(farm: Farm, base_url: str, reader: Caller | None = None) -> Iterator[Views]:
    """Views with a session that lasts for the block."""
    with farm.database.reading() as session:
        yield Views(farm, session, base_url, reader)
