"""One worker: a Celery consumer that does one job at a time, in this process.

Celery's solo pool reads no message while a job runs, so no job waits behind a long one. The
service's leases, and not the broker's acknowledgements, decide whether a job runs again.
"""

import contextlib
import logging
import signal
import threading
import time
from dataclasses import dataclass
from typing import Literal

from celery import Celery
from celery.exceptions import WorkerShutdown
from celery.worker import state as celery_state

from allwheel._api.builds import Failure
from allwheel._api.workers import (
    BUILD_TASK,
    Assignment,
    Outcome,
    Presence,
    PresenceReply,
    celery_settings,
    embedded_broker_file,
    queue_name,
)
from allwheel._client.connection import Connection, RefusalError
from allwheel._cpu.levels import this_cpu
from allwheel._errors import AllwheelError, InputError, UnavailableError
from allwheel._model.settings import load_settings
from allwheel._runners import choose_runner
from allwheel._runners.disk.caches import remove_tree
from allwheel._signals import on_hang_up
from allwheel._source.planner import runnable_levels
from allwheel._threads import running_beside
from allwheel_workers.attempt import attempt
from allwheel_workers.lease import Lease
from allwheel_workers.process import Slot, end_with_parent, hide_secrets, take_slot
from allwheel_workers.settings import WorkerSettings

_SECONDS_TO_FIND_SERVICE = 30
_LONGEST_PAUSE = 600
_NOT_ON_THE_HOST = Failure(
    cause=(
        "The source is from an index, a URL or another machine, and the worker has no container"
        " engine. Install Docker or Podman and restart the worker, or start it or 'allwheel serve'"
        " with --runner host, which isolates nothing. Then retry the build."
    ),
    code="needs_isolation",
)
_log = logging.getLogger("allwheel.worker")


def run_worker(runner: str, one_job: bool) -> None:
    """Does `allwheel worker`."""
    end_with_parent()
    settings = WorkerSettings()
    service = Connection(settings.url, settings.token, timeout=120)
    hide_secrets()
    with contextlib.closing(service), take_slot(settings.work_dir, settings.worker_name) as slot:
        # A worker that starts registers again, and a restart policy starts every one that exits.
        if (file := settings.retired_file) and file.exists():
            signal.signal(signal.SIGTERM, signal.default_int_handler)
            _log.info("This worker is retired. To bring it back, remove %s", file)
            while file.exists():
                time.sleep(1)
        Worker(service, slot, runner, settings, one_job).run()


@dataclass
class Worker:
    """Announces itself to the service, and builds the jobs that the broker brings."""

    _service: Connection
    _slot: Slot
    _runner_choice: str
    _own: WorkerSettings
    _one_job: bool
    _lease: Lease | None = None
    _lease_seconds = 0.0
    _pause = 0.0
    _draining = False
    """It takes no more jobs, and exits after the current one."""
    _refusal: RefusalError | None = None

    def __post_init__(self) -> None:
        self._settings = load_settings()
        self._runner = choose_runner(self._runner_choice, self._settings, owner=self._slot.id)
        self._cpu = this_cpu()
        self._levels = runnable_levels(self._settings)

    def run(self) -> None:
        self._runner.remove_leftovers()
        remove_tree(self._slot.jobs_dir)
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        reply = self._register()
        try:
            with running_beside("presence", self._keep_announcing):
                self._consume(_choose_broker(self._own.broker_url, reply))
        finally:
            with contextlib.suppress(AllwheelError):
                self._announce("stopped")
        if self._refusal:
            raise self._refusal

    def _consume(self, broker_url: str) -> None:
        celery = Celery("allwheel")
        celery.conf.update(
            celery_settings(broker_url),
            broker_connection_retry_on_startup=True,
            broker_connection_max_retries=None,
            broker_channel_error_retry=True,
            worker_cancel_long_running_tasks_on_connection_loss=False,
            worker_enable_remote_control=False,
            worker_prefetch_multiplier=1,
        )

        @celery.task(name=BUILD_TASK)
        def build(job_id: int) -> None:
            self._take(int(job_id))

        controller = celery.WorkController(
            hostname=f"{self._slot.id}@allwheel",
            pool_cls="solo",
            concurrency=1,
            queues=[
                queue_name(level.name, emulated=level.arch != self._cpu.arch)
                for level in self._levels
            ],
            without_mingle=True,
            without_gossip=True,
            without_heartbeat=True,
        )
        signal.signal(signal.SIGTERM, self._on_signal)
        signal.signal(signal.SIGINT, self._on_signal)
        on_hang_up(self._on_signal)
        levels = ", ".join(level.name for level in self._levels)
        _log.info(
            "Worker %s is ready for %s. Runner: %s",
            self._slot.name,
            levels,
            self._runner.description,
        )
        controller.start()
        if not self._draining:
            raise UnavailableError(
                "The worker lost its broker for good. Check ALLWHEEL_BROKER_URL and the log above."
            )

    def _on_signal(self, number: int, _frame: object) -> None:
        is_waiting = not self._lease and not self._draining
        self._drain() if number == signal.SIGTERM else self._abort()
        if is_waiting:
            # Celery would look at its flag only seconds later.
            raise WorkerShutdown(0)

    def _drain(self) -> None:
        self._draining = True
        celery_state.should_stop = 0  # type: ignore[assignment]

    def _abort(self) -> None:
        """Stops the current job too, which the service then gives to another worker."""
        self._drain()
        if self._lease:
            self._lease.cancel.set()

    def _take(self, job_id: int) -> None:
        """Answers the broker's offer of a job, and goes on with the rest of its build.

        The messages of those jobs are sent only now, so they lie behind those of later builds.
        """
        for other in self._try_job(job_id):
            if not (self._draining or self._pause):
                self._try_job(other)

    def _try_job(self, job_id: int) -> list[int]:
        """Runs the job if it is to be had. Returns its build's later jobs for the architecture."""
        self._lease = lease = Lease(self._service, job_id, self._lease_seconds)
        try:
            if self._draining:
                self._service.send("POST", f"/internal/jobs/{job_id}/decline", timeout=5)
            elif assignment := lease.claim(self._slot.id):
                self._pause_after(self._run_job(lease, assignment))
                jobs = assignment.build_jobs
                return [job.id for job in jobs if job.id > job_id and job.arch == assignment.arch]
            else:
                _log.info("Job %s is not to be had: it has ended, or another worker has it", job_id)
        except AllwheelError as error:
            _log.info("Job %s is given up: %s", job_id, error)
        finally:
            self._lease = None
        return []

    def _run_job(self, lease: Lease, assignment: Assignment) -> Outcome:
        _log.info("Job %s starts, with the build tag %s", lease.job_id, assignment.build_tag)
        # Others' code runs on the host only if the operator chose that.
        may_run_any = self._runner.is_isolated or self._runner_choice == "host"
        if assignment.needs_isolation and not may_run_any:
            _log.warning("Job %s is refused. %s", lease.job_id, _NOT_ON_THE_HOST.cause)
            return lease.finish(Outcome(failure=_NOT_ON_THE_HOST))
        if self._one_job:
            self._drain()
        folder = self._slot.jobs_dir / str(lease.job_id)
        try:
            with lease.kept_alive():
                outcome = attempt(
                    lease,
                    assignment,
                    self._runner,
                    self._settings,
                    folder,
                    disposable=self._own.disposable,
                )
                outcome = lease.finish(outcome)
        finally:
            remove_tree(folder)
            if not (self._draining and lease.cancel.is_set()):
                self._trim_caches()
        ending = "succeeded" if outcome.success else "stopped"
        if outcome.failure:
            # A cause quotes the job's output, which can show its workload and its variables.
            is_private = assignment.workload_sha256 or assignment.options.get("environment")
            ending = "failed" if is_private else f"failed: {outcome.failure.cause}"
        _log.info("Job %s %s", lease.job_id, ending)
        return outcome

    def _trim_caches(self) -> None:
        try:
            for line in self._runner.trim_caches():
                _log.info("%s", line)
        except (OSError, UnavailableError) as error:
            _log.warning("The caches could not be held to ALLWHEEL_TOTAL_CACHE_LIMIT: %s", error)

    def _pause_after(self, outcome: Outcome) -> None:
        """Backs off: a worker with a broken engine would use up every waiting job's attempts."""
        longer = min(max(2 * self._pause, self._lease_seconds / 2), _LONGEST_PAUSE)
        self._pause = longer if outcome.try_again else 0
        if self._pause:
            _log.warning(
                "The fault may be this machine's, so it takes no job for %.0f seconds", self._pause
            )
        until = time.monotonic() + self._pause
        while time.monotonic() < until and not self._draining:
            time.sleep(0.2)

    def _register(self) -> PresenceReply:
        give_up_at = time.monotonic() + _SECONDS_TO_FIND_SERVICE
        warned = False
        while True:
            try:
                return self._announce("starting")
            except UnavailableError as error:
                if time.monotonic() > give_up_at:
                    raise
                if not warned:
                    _log.warning("Trying for %s seconds: %s", _SECONDS_TO_FIND_SERVICE, error)
                warned = True
                time.sleep(0.5)

    def _keep_announcing(self, stopped: threading.Event) -> None:
        """Tells the service every few seconds that this worker is alive."""
        while not stopped.wait(min(5, self._lease_seconds / 4)):
            try:
                if self._announce("running").retired and not self._draining:
                    self._retire()
            except RefusalError as refusal:
                self._refusal = refusal
                self._abort()
                return
            except UnavailableError:
                continue

    def _retire(self) -> None:
        _log.info("The operator has retired this worker")
        try:
            if self._own.retired_file:
                self._own.retired_file.touch()
        except OSError as error:
            _log.warning(
                "Cannot write ALLWHEEL_RETIRED_FILE (%s), so a restart will undo the retirement",
                error,
            )
        self._drain()

    def _announce(self, phase: Literal["starting", "running", "stopped"]) -> PresenceReply:
        presence = Presence(
            name=self._slot.name,
            cpu=self._cpu.model,
            arch=self._cpu.arch,
            levels=[level.name for level in self._levels],
            runner=self._runner.name,
            time_limit=self._settings.time_limit,
            phase=phase,
        )
        path = f"/internal/workers/{self._slot.id}"
        reply = self._service.ask(
            PresenceReply,
            "PUT",
            path,
            json=presence.model_dump(),
            timeout=10,
            checks_version=phase == "starting",
        )
        self._lease_seconds = reply.lease_seconds
        return reply


def _choose_broker(configured: str, reply: PresenceReply) -> str:
    """The broker's URL, if this worker's setting agrees with the service's."""
    if not reply.embedded_broker:
        if not configured.startswith(("redis://", "rediss://", "redis+socket://")):
            raise InputError(
                "The service uses Redis. Set ALLWHEEL_BROKER_URL to it, "
                "like redis://:PASSWORD@HOST:6379/0."
            )
        return configured
    if (
        configured not in ("", reply.embedded_broker)
        or not embedded_broker_file(reply.embedded_broker).exists()
    ):
        raise InputError(
            "The service uses its embedded broker, which only a worker on its machine can reach. "
            "Set ALLWHEEL_BROKER_URL to the same Redis for the service and its workers."
        )
    return reply.embedded_broker
