"""Leases and deadlines go by the time that passes, whatever the services' clocks say."""

import time
from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from allwheel_service.db import clock
from allwheel_service.scheduling.jobs import DEADLINE_GRACE
from allwheel_service.scheduling.scheduler import Scheduler

pytestmark = pytest.mark.differs_on_postgresql

HOUR = 3600
JUMPS = [5 * HOUR, -HOUR]


@pytest.fixture
def run_for(rig, monkeypatch):
    """Lets time pass for the schedulers, which tick every ten seconds."""
    steady = SimpleNamespace(seconds=0)
    monkeypatch.setattr(clock, "time", SimpleNamespace(monotonic=lambda: steady.seconds))

    def run_for(seconds, schedulers=(rig.scheduler,), each_time=lambda: None):
        for _ in range(seconds // 10):
            steady.seconds += 10
            each_time()
            for scheduler in schedulers:
                scheduler.tick()

    run_for(60)
    return run_for


@pytest.fixture
def set_clock(monkeypatch):
    real = time.time
    return lambda offset: monkeypatch.setattr(time, "time", lambda: real() + offset)


def worker_states(rig):
    return [worker["state"] for worker in rig.http.get("/api/v1/workers").json()["items"]]


@pytest.mark.parametrize("jump", [*JUMPS, 1000 * HOUR])
def test_a_running_job_survives_a_jump(rig, run_for, set_clock, jump):
    lease = rig.worker().claim(rig.submit()["jobs"][0])
    set_clock(jump)
    rig.worker()
    assert sorted(worker_states(rig)) == ["busy", "idle"]
    run_for(120, each_time=lease.beat)
    assert lease.succeed().status_code == 204


@pytest.mark.parametrize("jump", JUMPS)
def test_a_dead_workers_job_runs_again_after_one_lease_despite_a_jump(
    rig, run_for, set_clock, jump
):
    worker, build = rig.worker(), rig.submit()
    worker.claim(build["jobs"][0])
    set_clock(jump)
    run_for(40)
    assert rig.get(build)["state"] == "running"
    run_for(10)
    assert (rig.get(build)["state"], worker_states(rig)) == ("queued", ["offline"])


def test_a_worker_stays_online_by_saying_so_even_while_a_write_is_under_way(
    rig, run_for, set_clock
):
    worker = rig.worker()
    run_for(60)
    assert worker_states(rig) == ["offline"]
    set_clock(-HOUR)
    # SQLite has one writer at a time.
    with rig.farm.database.writing() if rig.farm.settings.database_url else nullcontext():
        assert worker.announce("running").json()["retired"] is False
    assert worker_states(rig) == ["idle"]


def test_a_deadline_comes_although_the_clock_went_back(rig, run_for, set_clock):
    worker, build = rig.worker(), rig.submit()
    lease = worker.claim(build["jobs"][0])
    set_clock(-HOUR)
    rig.let_pass(DEADLINE_GRACE)
    run_for(90, each_time=lease.beat)
    assert rig.get(build)["state"] == "running"
    run_for(30, each_time=lease.beat)
    assert "time limit" in rig.get(build)["failure"]["cause"]


def test_two_services_hours_apart_keep_one_time(rig, run_for, set_clock):
    other = Scheduler(rig.farm, rig.broker)
    lease = rig.worker().claim(rig.submit()["jobs"][0])
    before = rig.now()

    def beat_at_the_slow_one():
        set_clock(-HOUR)
        lease.beat()
        set_clock(5 * HOUR)

    run_for(120, (rig.scheduler, other), beat_at_the_slow_one)
    assert rig.now() - before == pytest.approx(120)
    assert lease.succeed().status_code == 204


def test_time_in_which_no_service_ran_does_not_count(rig, run_for):
    lease = rig.worker().claim(rig.submit()["jobs"][0])
    run_for(HOUR, schedulers=())
    run_for(20)
    assert lease.beat().status_code == 204
