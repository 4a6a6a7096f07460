"""Health and Prometheus figures."""

import shutil
import time
from collections import Counter
from functools import partial
from typing import get_args

from fastapi import APIRouter, Response
from prometheus_client import (
    CONTENT_TYPE_PLAIN_0_0_4,
    CollectorRegistry,
    Gauge,
    ProcessCollector,
    generate_latest,
)
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from allwheel._api.builds import State
from allwheel._api.operators import Health
from allwheel_service.db.models import BuildRow, JobRow
from allwheel_service.routes.access import MAY_READ, TheFarm, TheViews
from allwheel_service.scheduling.fleet import Fleet

router = APIRouter(tags=["Monitoring"])


@router.get("/healthz")
def health(farm: TheFarm) -> Health:
    """Answers 200 if the database answers, and 503 if not.

    It needs no token, even on a private farm.
    """
    with farm.database.reading() as session:
        online = Fleet(session, farm.settings.lease_seconds).online
    return Health(broker_answers=farm.broker_answers, workers_online=online)


@router.get(
    "/metrics",
    dependencies=[MAY_READ],
    response_class=Response,
    responses={200: {"content": {"text/plain": {}}}},
)
def metrics(farm: TheFarm, views: TheViews) -> Response:
    """Returns figures in Prometheus's text format."""
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    gauge = partial(Gauge, registry=registry)

    by_state = select(BuildRow.state, func.count()).group_by(BuildRow.state)
    counts = dict(views.session.execute(by_state).all())
    builds = gauge("allwheel_builds", "Builds by state.", ["state"])
    for state in get_args(State):
        builds.labels(state).set(counts.get(state, 0))

    jobs = gauge("allwheel_jobs", "Unfinished jobs by top level.", ["level", "state"])
    for queue in views.queues():
        jobs.labels(queue.level, "queued").set(queue.queued)
        jobs.labels(queue.level, "running").set(queue.running)
    if count := views.jobs_without_level():
        jobs.labels("none", "queued").set(count)

    states = Counter[str](worker.state for worker in views.workers())
    workers = gauge("allwheel_workers", "Workers by state.", ["state"])
    for state in ("idle", "busy", "offline", "retired"):
        workers.labels(state).set(states[state])

    gauge("allwheel_oldest_queued_seconds", "Age of the oldest queued build.").set(
        _longest_wait(views.session)
    )
    gauge("allwheel_broker_up", "1 if the broker answers.").set(farm.broker_answers)
    gauge("allwheel_store_up", "1 if the store answers.").set(farm.store.answers)
    gauge("allwheel_store_free_bytes", "Free space in the data folder.").set(
        shutil.disk_usage(farm.store.scratch).free
    )
    if farm.upstream:
        gauge("allwheel_upstream_up", "1 if the latest page was fetched.").set(
            farm.upstream.answers
        )
    return Response(generate_latest(registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)


def _longest_wait(session: Session) -> float:
    """Of the queued builds. One between two of its jobs has waited only since the first ended."""
    last_ending = select(func.max(JobRow.finished_at)).where(JobRow.build_id == BuildRow.id)
    since = func.min(func.coalesce(last_ending.scalar_subquery(), BuildRow.created_at))
    oldest = session.scalar(select(since).where(BuildRow.state == "queued"))
    return time.time() - oldest if oldest else 0
