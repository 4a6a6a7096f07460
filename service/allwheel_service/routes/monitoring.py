"""Health and Prometheus figures."""

import shutil
import time
from collections import Counter
from collections.abc import Iterator
from typing import get_args

from fastapi import APIRouter, Response
from prometheus_client import (
    CONTENT_TYPE_PLAIN_0_0_4,
    CollectorRegistry,
    Metric,
    ProcessCollector,
    generate_latest,
)
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from sqlalchemy import func, select

from allwheel._api.builds import State
from allwheel._api.operators import Health
from allwheel_service.builds.views import Views
from allwheel_service.db.models import BuildRow, JobRow
from allwheel_service.farm import Farm
from allwheel_service.routes.access import MAY_READ, TheFarm, TheViews
from allwheel_service.scheduling.fleet import Fleet

router = APIRouter(tags=["Monitoring"])


@router.get("/healthz")
def health(farm: TheFarm) -> Health:
    """Answers 200 if the database answers, and 503 if not. It needs no token, even on a private farm."""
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
    registry.register(_Figures(farm, views))
    return Response(generate_latest(registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)


class _Figures(Collector):
    def __init__(self, farm: Farm, views: Views) -> None:
        self._farm = farm
        self._views = views

    def collect(self) -> Iterator[Metric]:
        session = self._views.session
        counts = dict(
            session.execute(select(BuildRow.state, func.count()).group_by(BuildRow.state)).all()
        )
        builds = GaugeMetricFamily("allwheel_builds", "Builds by state.", labels=["state"])
        for state in get_args(State):
            builds.add_metric([state], counts.get(state, 0))

        jobs = GaugeMetricFamily(
            "allwheel_jobs", "Unfinished jobs by top level.", labels=["level", "state"]
        )
        for queue in self._views.queues():
            jobs.add_metric([queue.level, "queued"], queue.queued)
            jobs.add_metric([queue.level, "running"], queue.running)
        if count := self._views.jobs_without_level():
            jobs.add_metric(["none", "queued"], count)

        states = Counter[str](worker.state for worker in self._views.workers())
        workers = GaugeMetricFamily("allwheel_workers", "Workers by state.", labels=["state"])
        for state in ("idle", "busy", "offline", "retired"):
            workers.add_metric([state], states[state])
        yield from (builds, jobs, workers)

        # A build between two of its jobs has waited only since the first ended.
        last_ending = (
            select(func.max(JobRow.finished_at))
            .where(JobRow.build_id == BuildRow.id)
            .scalar_subquery()
        )
        since = func.min(func.coalesce(last_ending, BuildRow.created_at))
        oldest = session.scalar(select(since).where(BuildRow.state == "queued"))
        age = time.time() - oldest if oldest else 0
        free = shutil.disk_usage(self._farm.store.scratch).free
        yield GaugeMetricFamily(
            "allwheel_oldest_queued_seconds", "Age of the oldest queued build.", age
        )
        yield GaugeMetricFamily(
            "allwheel_broker_up", "1 if the broker answers.", self._farm.broker_answers
        )
        yield GaugeMetricFamily(
            "allwheel_store_up", "1 if the store answers.", self._farm.store.answers
        )
        yield GaugeMetricFamily("allwheel_store_free_bytes", "Free space in the data folder.", free)
        if upstream := self._farm.upstream:
            yield GaugeMetricFamily(
                "allwheel_upstream_up", "1 if the latest page was fetched.", upstream.answers
            )
