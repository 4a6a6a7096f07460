"""Sends jobs to the broker, takes back lost ones, and deletes what has expired.

Every service has a scheduler, and they take turns by a lock, so there is no leader whose death the
others must notice.
"""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import delete, func, select, tuple_, update
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import Session

from allwheel._api.builds import Failure
from allwheel._errors import InputError
from allwheel_service.db import clock
from allwheel_service.db.models import EventBatchRow, JobRow
from allwheel_service.farm import Farm
from allwheel_service.scheduling import jobs
from allwheel_service.scheduling.broker import Broker
from allwheel_service.scheduling.fleet import Fleet
from allwheel_service.scheduling.periodic import repeat
from allwheel_service.store import DAY

# Of one project's jobs for one level, only this many wait in the broker. Others' jobs queue behind
# no more.
IN_BROKER_PER_SHARE = 2
_MOST_SENT_AT_ONCE = 1000
# A round reads the whole queue. With a long one, rounds grow further apart and each sends more.
_PAUSE_PER_SECOND_OF_READING = 9

_TURN = (
    func.row_number()
    .over(partition_by=(JobRow.share, JobRow.top_level), order_by=JobRow.id)
    .label("turn")
)
_IS_READY = (JobRow.state == "queued") & ~JobRow.held_back & JobRow.top_level.is_not(None)
_READY = select(JobRow.id, JobRow.sent_at, _TURN).where(_IS_READY).subquery()
_DUE = (
    select(_READY.c.id)
    .where(_READY.c.turn <= IN_BROKER_PER_SHARE, _READY.c.sent_at.is_(None))
    .order_by(_READY.c.turn, _READY.c.id)
    .limit(_MOST_SENT_AT_ONCE)
)

_log = logging.getLogger("allwheel.scheduler")


class Scheduler:
    """One service's scheduler. `now` is the time by the farm's clock, except in `tidy`."""

    def __init__(self, farm: Farm, broker: Broker) -> None:
        self._farm = farm
        self._broker = broker
        self._lease_seconds = farm.settings.lease_seconds
        self._tick_seconds = min(1, self._lease_seconds / 8)
        self._ticker = clock.Ticker(longest_step=self._lease_seconds / 4)
        self._started_at: float | None = None
        self._reading_seconds = 0.0
        self._stopping = threading.Event()

    @contextmanager
    def running(self) -> Iterator[None]:
        thread = threading.Thread(target=self._run, name="scheduler", daemon=True)
        thread.start()
        # A slow store must not hold up jobs.
        repeat("tidy", self.tidy, self._lease_seconds, self._stopping)
        try:
            yield
        finally:
            self._stopping.set()
            self._farm.changed.set()
            thread.join(timeout=5)

    def _run(self) -> None:
        now, next_tick = 0.0, time.monotonic()
        while not self._stopping.is_set():
            self._farm.changed.clear()
            try:
                if time.monotonic() >= next_tick:
                    next_tick = time.monotonic() + self._tick_seconds
                    now = self.tick()
                self.dispatch(now)
            except OperationalError as error:
                _log.warning("The database does not answer: %s", error.orig)
            except Exception:
                _log.exception("The scheduler failed, and goes on")
            self._stopping.wait(
                min(self._reading_seconds * _PAUSE_PER_SECOND_OF_READING, self._tick_seconds)
            )
            self._farm.changed.wait(next_tick - time.monotonic())
        self._broker.disconnect()

    def tick(self) -> float:
        """Moves the farm's clock on, does what time has made due, and returns the time."""
        with self._farm.database.writing() as session:
            now = self._ticker.tick(session)
            self._farm.registry.record_presence(session, now)
        self._started_at = self._started_at or now
        # Workers need a moment to find a service that has just started.
        if now - self._started_at >= self._lease_seconds:
            self.sweep(now)
        self.review(now)
        return now

    def sweep(self, now: float) -> None:
        """Takes back the jobs whose lease has run out, and fails those past their deadline."""
        overdue = (JobRow.lease_expires_at < now) | (JobRow.deadline < now)
        with self._farm.database.writing() as session:
            while job := session.scalar(
                select(JobRow).where(JobRow.state == "running", overdue).limit(1)
            ):
                if job.lease_expires_at and job.lease_expires_at < now:
                    jobs.lose(
                        session,
                        self._farm.settings,
                        job,
                        f"The worker {job.worker_name} stopped answering.",
                    )
                else:
                    cause = (
                        "The job ran past its time limit. Shorten it, or raise the workers'"
                        " ALLWHEEL_TIME_LIMIT."
                    )
                    jobs.fail(session, job, Failure(cause=cause))

    def review(self, now: float) -> None:
        """Finds the queued jobs that need other levels, or another message."""
        is_queued = JobRow.state == "queued"
        by_level = select(
            JobRow.top_level, func.count(JobRow.sent_at), func.min(JobRow.sent_at)
        ).where(is_queued)
        with self._farm.database.reading() as session:
            fleet = Fleet(session, self._lease_seconds)
            queues = session.execute(by_level.group_by(JobRow.top_level)).all()
        if fleet.kinds and any(level not in fleet.runnable_levels for level, *_ in queues):
            with self._farm.database.writing() as session:
                _choose_missing_levels(session, Fleet(session, self._lease_seconds))
        lost = []
        with self._asking_broker():
            self._broker.check()
            for level, sent, oldest in queues:
                if not level or oldest is None:
                    continue
                before = now - self._patience(fleet, level, sent)
                if oldest < before:
                    lost.append((JobRow.top_level == level) & (JobRow.sent_at < before))
        for is_lost in lost:
            with self._farm.database.writing() as session:
                session.execute(update(JobRow).where(is_queued, is_lost).values(sent_at=None))

    def _patience(self, fleet: Fleet, level: str, sent: int) -> float:
        """The seconds after which a level's unclaimed message counts as lost.

        Beside an idle worker, a message is soon overdue. Behind others, frequent copies would only
        pile up.
        """
        waiting = self._broker.length_of(fleet.queue_for(level))
        if not waiting and fleet.has_idle_worker(level):
            return self._lease_seconds / 4
        if waiting < sent and fleet.has_online_worker(level):
            return self._lease_seconds * 10
        return float("inf")

    def dispatch(self, now: float) -> None:
        """Sends the broker a message for each job whose turn has come."""
        if not self._farm.broker_answers:
            return
        with self._farm.database.locks.holding("scheduler"):
            queues = self._mark_due(now)
        with self._asking_broker():
            for job_id, queue in queues.items():
                self._broker.send(job_id, queue)
        if not self._farm.broker_answers:
            with self._farm.database.writing() as session:
                session.execute(update(JobRow).where(JobRow.id.in_(queues)).values(sent_at=None))

    def _mark_due(self, now: float) -> dict[int, str]:
        """The jobs to send, each with its queue.

        Marked first: a worker can give one back before `send` returns.
        """
        with self._farm.database.reading() as session:
            started = time.monotonic()
            due = session.scalars(_DUE).all()
            self._reading_seconds = time.monotonic() - started
            if not due:
                return {}
            fleet = Fleet(session, self._lease_seconds)
        mark = (
            update(JobRow)
            .where(JobRow.id.in_(due), _IS_READY, JobRow.sent_at.is_(None))
            .values(sent_at=now)
        )
        with self._farm.database.writing() as session:
            levels = dict(session.execute(mark.returning(JobRow.id, JobRow.top_level)).all())
        return {job_id: fleet.queue_for(level) for job_id in due if (level := levels.get(job_id))}

    @contextmanager
    def _asking_broker(self) -> Iterator[None]:
        """Turns a failure of the broker into `Farm.broker_answers`."""
        try:
            yield
        except Exception as error:  # Each of kombu's transports has errors of its own.
            if self._farm.broker_answers:
                _log.warning("The broker does not answer, so jobs wait: %s", error)
            self._farm.broker_answers = False
            self._broker.disconnect()
        else:
            self._farm.broker_answers = True

    def tidy(self, now: float) -> None:
        """Deletes expired logs, files, upstream pages and delivered messages."""
        key = (EventBatchRow.job_id, EventBatchRow.last_id)
        old = (
            select(*key)
            .where(EventBatchRow.created_at < now - self._farm.settings.keep_logs_days * DAY)
            .limit(2000)
        )
        with self._farm.database.writing() as session:
            session.execute(delete(EventBatchRow).where(tuple_(*key).in_(old)))
        self._farm.store.tidy(now)
        if self._farm.upstream:
            self._farm.upstream.forget_copies(now - self._farm.settings.keep_files_days * DAY)
        self._broker.tidy()


def _choose_missing_levels(session: Session, fleet: Fleet) -> None:
    """Chooses levels for the queued jobs that no worker can run as they are.

    They were accepted before any worker had registered, or their last able worker was retired.
    """
    if not fleet.kinds:
        return
    stranded = JobRow.top_level.is_(None) | JobRow.top_level.not_in(fleet.runnable_levels)
    for job in session.scalars(select(JobRow).where(JobRow.state == "queued", stranded)).all():
        job.sent_at = None
        try:
            jobs.set_levels(job, fleet.levels_for(job))
        except InputError as error:
            # An earlier job's failure has cancelled the others of its build.
            if job.state == "queued":
                jobs.fail(session, job, Failure(cause=str(error)))
