"""The one background thread: it sends jobs to the broker, takes back lost ones, and deletes what has expired."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import delete, func, select, tuple_, update
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import Session

from allwheel._client.resources import Failure
from allwheel._errors import InputError
from allwheel._model.options import Configuration
from allwheel_service import jobs
from allwheel_service.broker import Broker
from allwheel_service.farm import Farm
from allwheel_service.fleet import Fleet
from allwheel_service.models import EventBatchRow, JobRow
from allwheel_service.store import DAY

# Of one project's jobs for one level, only this many wait in the broker. Others' jobs queue behind no more.
IN_BROKER_PER_SHARE = 2

_log = logging.getLogger("allwheel.scheduler")


class Scheduler:
    def __init__(self, farm: Farm, broker: Broker) -> None:
        self._farm = farm
        self._broker = broker
        self._lease_seconds = farm.settings.lease_seconds
        self._reachable_since = time.time()
        self._stopping = False

    @contextmanager
    def running(self) -> Iterator[None]:
        thread = threading.Thread(target=self._run, name="scheduler", daemon=True)
        thread.start()
        try:
            yield
        finally:
            self._stopping = True
            self._farm.changed.set()
            thread.join(timeout=5)

    def _run(self) -> None:
        tidied_at = woke_at = 0.0
        while not self._stopping:
            # This process was paused, or the clock jumped.
            if time.time() - woke_at > self._lease_seconds:
                self._reachable_since = time.time()
            woke_at = time.time()
            self._farm.changed.clear()
            try:
                self.sweep(time.time())
                self.dispatch(time.time())
                if time.time() - tidied_at > self._lease_seconds:
                    tidied_at = time.time()
                    self.tidy(tidied_at)
            except OperationalError as error:
                _log.warning("The database does not answer: %s", error.orig)
                self._reachable_since = time.time()
            except Exception:
                _log.exception("The scheduler failed, and goes on")
            self._farm.changed.wait(min(1, self._lease_seconds / 8))
        self._broker.disconnect()

    def sweep(self, now: float) -> None:
        # No worker could renew its lease while the service or the database was away.
        if now - self._reachable_since < self._lease_seconds:
            return
        overdue = (JobRow.lease_expires_at < now) | (JobRow.deadline < now)
        with self._farm.database.writing() as session:
            while job := session.scalar(select(JobRow).where(JobRow.state == "running", overdue).limit(1)):
                if job.lease_expires_at and job.lease_expires_at < now:
                    jobs.lose(session, self._farm.settings, job, f"The worker {job.worker_name} stopped answering.")
                else:
                    cause = "The job ran past its time limit. Shorten it, or raise the workers' ALLWHEEL_TIME_LIMIT."
                    jobs.fail(session, job, Failure(cause=cause))

    def dispatch(self, now: float) -> None:
        with self._farm.database.writing() as session:
            fleet = Fleet(session, self._lease_seconds)
            if fleet.workers:
                _choose_missing_levels(session, fleet)
            due = self._due(session, fleet, now) if self._farm.broker_answers else {}
            # Marked first: a worker can claim the job and give it back before `send` returns.
            session.execute(update(JobRow).where(JobRow.id.in_(due)).values(sent_at=now))
        if not self._send(due):
            with self._farm.database.writing() as session:
                session.execute(update(JobRow).where(JobRow.id.in_(due)).values(sent_at=None))

    def _due(self, session: Session, fleet: Fleet, now: float) -> dict[int, str]:
        """The jobs to send, each with its queue."""
        turn = func.row_number().over(partition_by=(JobRow.share, JobRow.top_level), order_by=JobRow.id).label("turn")
        ready = select(JobRow.id, JobRow.top_level, JobRow.sent_at, turn).where(
            JobRow.state == "queued", ~JobRow.held_back, JobRow.top_level.is_not(None)
        )
        ranked = ready.subquery()
        first = select(ranked).where(ranked.c.turn <= IN_BROKER_PER_SHARE).order_by(ranked.c.turn, ranked.c.id)
        return {
            job_id: fleet.queue_for(level)
            for job_id, level, sent_at, _ in session.execute(first)
            if sent_at is None or self._seems_lost(fleet, level, now - sent_at)
        }

    def _seems_lost(self, fleet: Fleet, level: str, waited: float) -> bool:
        """Beside an idle worker, a message is soon overdue. Behind busy ones, frequent copies would only pile up."""
        leases = waited / self._lease_seconds
        return (leases > 0.25 and fleet.has_idle_worker(level)) or (leases > 10 and fleet.has_online_worker(level))

    def _send(self, due: dict[int, str]) -> bool:
        try:
            self._broker.check()
            for job_id, queue in due.items():
                self._broker.send(job_id, queue)
        except Exception as error:  # Each of kombu's transports has errors of its own.
            if self._farm.broker_answers:
                _log.warning("The broker does not answer, so jobs wait: %s", error)
            self._farm.broker_answers = False
            self._broker.disconnect()
        else:
            self._farm.broker_answers = True
        return self._farm.broker_answers

    def tidy(self, now: float) -> None:
        key = (EventBatchRow.job_id, EventBatchRow.last_id)
        old = select(*key).where(EventBatchRow.created_at < now - self._farm.settings.keep_logs_days * DAY).limit(2000)
        with self._farm.database.writing() as session:
            self._farm.store.expire(session, now)
            session.execute(delete(EventBatchRow).where(tuple_(*key).in_(old)))
        if self._farm.upstream:
            self._farm.upstream.forget_copies(now - self._farm.settings.keep_files_days * DAY)
        self._broker.tidy()


def _choose_missing_levels(session: Session, fleet: Fleet) -> None:
    """For jobs that were accepted before any worker had registered, or whose last able worker has been retired."""
    stranded = JobRow.top_level.is_(None) | JobRow.top_level.not_in(fleet.runnable_levels)
    for job in session.scalars(select(JobRow).where(JobRow.state == "queued", stranded)).all():
        job.sent_at = None
        try:
            jobs.set_levels(job, fleet.choose_levels(Configuration.from_json(job.options).options, job.arch))
        except InputError as error:
            if job.state == "queued":
                jobs.fail(session, job, Failure(cause=str(error)))
