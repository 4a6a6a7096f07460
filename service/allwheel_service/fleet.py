"""What the registered workers can run, and which of them are there."""

import copy
import platform
import time
from collections.abc import Sequence
from typing import Self

from sqlalchemy import select
from sqlalchemy.orm import Session

from allwheel._client.worker_protocol import queue_name
from allwheel._cpu.levels import LEVELS, level_named
from allwheel._model.options import Options
from allwheel._source.selection import LevelChoice, choose_levels
from allwheel_service.models import JobRow, WorkerRow


class Fleet:
    """A snapshot of the workers."""

    def __init__(self, session: Session, lease_seconds: float) -> None:
        self.everyone = session.scalars(select(WorkerRow).order_by(WorkerRow.name, WorkerRow.id)).all()
        self.workers = [worker for worker in self.everyone if not worker.retired]
        running = session.execute(select(JobRow.worker_id, JobRow.build_id, JobRow.id).where(JobRow.state == "running"))
        self.running = {worker_id: (build_id, job_id) for worker_id, build_id, job_id in running}
        self._seen_since = time.time() - lease_seconds

    def without(self, worker_id: str) -> Self:
        rest = copy.copy(self)
        rest.workers = [worker for worker in self.workers if worker.id != worker_id]
        return rest

    @property
    def runnable_levels(self) -> set[str]:
        return {level for worker in self.workers for level in worker.levels}

    @property
    def online(self) -> int:
        return sum(map(self.is_online, self.workers))

    def is_online(self, worker: WorkerRow) -> bool:
        return not worker.stopped and worker.last_seen_at >= self._seen_since

    def archs_for(self, options: Options) -> list[str]:
        native = {worker.arch for worker in self.workers}
        default = {platform.machine()} if platform.machine() in native or not native else native
        return sorted(set(options.archs) or default)

    def choose_levels(self, options: Options, arch: str) -> LevelChoice:
        # Emulation serves only where there is no native worker, or for a level that was asked for.
        native = [worker for worker in self.workers if worker.arch == arch]
        workers = native if native and not options.levels else self.workers
        runnable = [level for level in LEVELS if any(level.name in worker.levels for worker in workers)]
        return choose_levels(options, arch, runnable)

    def workers_for(self, level: str) -> Sequence[WorkerRow]:
        able = [worker for worker in self.workers if level in worker.levels]
        return [worker for worker in able if worker.arch == level_named(level).arch] or able

    def queue_for(self, level: str) -> str:
        emulated = any(worker.arch != level_named(level).arch for worker in self.workers_for(level))
        return queue_name(level, emulated=emulated)

    def has_online_worker(self, level: str) -> bool:
        return any(map(self.is_online, self.workers_for(level)))

    def has_idle_worker(self, level: str) -> bool:
        return any(self.is_online(worker) and worker.id not in self.running for worker in self.workers_for(level))

    def wait_reason(self, level: str) -> str:
        if not self.workers_for(level):
            return f"a worker that runs {level}; none is registered"
        if not self.has_online_worker(level):
            return f"a worker that runs {level}; none is online"
        if not self.has_idle_worker(level):
            return f"a worker that runs {level}; all are busy"
        return f"a worker that runs {level} to take it"
