"""What the registered workers can run, and which of them are there."""

import copy
import json
import platform
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from sqlalchemy import Text, bindparam, cast, func, select
from sqlalchemy.orm import Session

from allwheel._api.operators import Retirement
from allwheel._api.workers import queue_name
from allwheel._cpu.levels import LEVELS, level_named
from allwheel._errors import InputError
from allwheel._model.options import Configuration, Options
from allwheel._source.planner import LevelChoice, choose_levels
from allwheel_service.db import clock
from allwheel_service.db.models import JobRow, WorkerRow

_IS_ONLINE = ~WorkerRow.stopped & (
    WorkerRow.seen_on_clock >= clock.NOW - bindparam("lease_seconds")
)
# By the table and not the class, since a job that the reader may not see keeps its worker busy too.
_JOBS = JobRow.__table__.c
_BUSY_IDS = select(_JOBS.worker_id).where(_JOBS.state == "running", _JOBS.worker_id.is_not(None))
_ALIKE = (WorkerRow.arch, cast(WorkerRow.levels, Text))
# Every upload and every status asks this, so the database does the counting.
_KINDS = (
    select(
        *_ALIKE,
        func.count(),
        func.count().filter(_IS_ONLINE),
        func.count().filter(_IS_ONLINE & WorkerRow.id.not_in(_BUSY_IDS)),
    )
    .where(~WorkerRow.retired)
    .group_by(*_ALIKE)
)


@dataclass(frozen=True)
class WorkerKind:
    """The workers that run the same levels, and are not retired."""

    arch: str
    levels: list[str]
    registered: int
    online: int
    idle: int


class Fleet:
    """A snapshot of the registered workers, for one session."""

    def __init__(self, session: Session, lease_seconds: float) -> None:
        self._session = session
        self._parameters = {"lease_seconds": lease_seconds}
        rows = session.execute(_KINDS, self._parameters)
        self.kinds = [
            WorkerKind(arch, json.loads(levels), *counts) for arch, levels, *counts in rows
        ]

    @cached_property
    def everyone(self) -> Sequence[WorkerRow]:
        return self._session.scalars(select(WorkerRow).order_by(WorkerRow.name, WorkerRow.id)).all()

    @cached_property
    def online_ids(self) -> set[str]:
        return set(self._session.scalars(select(WorkerRow.id).where(_IS_ONLINE), self._parameters))

    @cached_property
    def busy_ids(self) -> set[str]:
        return set(self._session.scalars(_BUSY_IDS))

    @cached_property
    def running(self) -> dict[str, Any]:
        """By the id of each busy worker, a few columns of its job."""
        jobs = select(JobRow.worker_id, JobRow.id, JobRow.build_id, JobRow.python, JobRow.arch)
        return {
            job.worker_id: job
            for job in self._session.execute(jobs.where(JobRow.state == "running"))
        }

    @property
    def runnable_levels(self) -> set[str]:
        return {level for kind in self.kinds for level in kind.levels}

    @property
    def online(self) -> int:
        return sum(kind.online for kind in self.kinds)

    @property
    def default_archs(self) -> list[str]:
        """This machine's architecture, or the workers' own if none of them has that."""
        native = sorted({kind.arch for kind in self.kinds})
        return native if native and platform.machine() not in native else [platform.machine()]

    def choose_levels(self, options: Options, arch: str) -> LevelChoice:
        # Emulation serves only where there is no native worker, or for a level that was asked for.
        native = [kind for kind in self.kinds if kind.arch == arch]
        kinds = native if native and not options.levels else self.kinds
        runnable = [level for level in LEVELS if any(level.name in kind.levels for kind in kinds)]
        return choose_levels(options, arch, runnable)

    def levels_for(self, job: JobRow) -> LevelChoice:
        """The levels that `job` would get from these workers."""
        return self.choose_levels(Configuration.from_json(job.options).options, job.arch)

    def retirement(self, worker: WorkerRow) -> Retirement:
        """What becomes of the queued builds if `worker` is retired."""
        rest = copy.copy(self)
        its_kind = (worker.arch, worker.levels, 1)
        rest.kinds = [
            kind
            for kind in self.kinds
            if worker.retired or (kind.arch, kind.levels, kind.registered) != its_kind
        ]
        lost = self.runnable_levels - rest.runnable_levels
        failing, reduced, waiting = set(), set(), set()
        stranded = select(JobRow).where(JobRow.state == "queued", JobRow.top_level.in_(lost))
        for job in self._session.scalars(stranded) if lost else ():
            if not rest.kinds:
                waiting.add(job.build_id)
                continue
            try:
                rest.levels_for(job)
                reduced.add(job.build_id)
            except InputError:
                failing.add(job.build_id)
        return Retirement(
            failing=_ids(failing),
            reduced=_ids(reduced - failing),
            waiting=_ids(waiting),
            levels_offline=self._levels_only_of(worker),
        )

    def _levels_only_of(self, worker: WorkerRow) -> list[str]:
        """The levels for which `worker` is the one online worker."""
        if worker.retired or worker.id not in self.online_ids:
            return []
        return [
            level
            for level in worker.levels
            if sum(kind.online for kind in self.kinds if level in kind.levels) == 1
        ]

    def workers_for(self, level: str) -> Sequence[WorkerKind]:
        """The kinds that take a level's jobs: the native ones, or else those that emulate it."""
        able = [kind for kind in self.kinds if level in kind.levels]
        return [kind for kind in able if kind.arch == level_named(level).arch] or able

    def queue_for(self, level: str) -> str:
        emulated = any(kind.arch != level_named(level).arch for kind in self.workers_for(level))
        return queue_name(level, emulated=emulated)

    def has_online_worker(self, level: str) -> bool:
        return any(kind.online for kind in self.workers_for(level))

    def has_idle_worker(self, level: str) -> bool:
        return any(kind.idle for kind in self.workers_for(level))

    def wait_reason(self, level: str) -> str:
        """What a queued job of this level waits for."""
        if not self.workers_for(level):
            return f"a worker that runs {level}; none is registered"
        if not self.has_online_worker(level):
            return f"a worker that runs {level}; none is online"
        if not self.has_idle_worker(level):
            return f"a worker that runs {level}; all are busy"
        return f"a worker that runs {level} to take it"


def _ids(numbers: set[int]) -> list[str]:
    return list(map(str, sorted(numbers)))
