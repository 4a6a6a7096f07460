"""Two services' parts on one PostgreSQL, in this process."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext, suppress

import pytest
from sqlalchemy import text

from allwheel._errors import InputError
from allwheel_service.db import locks, peers
from allwheel_service.db.peers import ServiceRegistry
from allwheel_service.farm import Farm
from allwheel_service.follows import checking
from allwheel_service.scheduling.scheduler import Scheduler
from allwheel_service.webhook import deliver_due
from support.farm_rig import Rig, source
from support.farm_servers import eventually
from support.upstream_index import UpstreamIndex
from support.webhook_receiver import WebhookReceiver

SHARED = {
    "store_url": "s3://bucket/farm",
    "broker_url": "redis://127.0.0.1:1/0",
    "admin_token": "admin",
}


@pytest.fixture(scope="module")
def upstream():
    with UpstreamIndex() as index:
        yield index


@pytest.fixture
def rig(tmp_path, postgres, upstream):
    with closing(
        Rig(tmp_path / "data", database_url=postgres.new_database(), upstream_url=upstream.url)
    ) as rig:
        yield rig


@pytest.fixture
def other(rig):
    farm = Farm(rig.farm.settings)
    yield farm
    farm.database.engine.dispose()


def is_free(farm, name):
    with farm.database.locks.holding(name, wait=False) as is_held:
        return is_held


def test_a_lock_keeps_out_other_services_until_its_holder_ends(rig, other):
    with rig.farm.database.locks.holding("one"):
        assert (is_free(rig.farm, "one"), is_free(other, "one"), is_free(other, "two")) == (
            False,
            False,
            True,
        )
    assert is_free(other, "one")


def test_many_slow_follows_leave_the_scheduler_its_lock(rig):
    downloaded, holders = threading.Event(), []

    def follow(number):
        with checking.lock_of(rig.farm, f"project{number}"):
            holders.append(number)
            downloaded.wait()

    with ThreadPoolExecutor(20) as pool:
        follows = pool.map(follow, range(20))
        try:
            eventually(lambda: len(holders) >= 10, "the follows")
            assert is_free(rig.farm, "scheduler")
        finally:
            downloaded.set()
    assert len(list(follows)) == len(holders) == 20


def test_a_holder_that_goes_silent_loses_its_lock_and_can_take_it_again(rig, other, monkeypatch):
    with monkeypatch.context() as frozen:
        frozen.setattr(locks, "SILENCE_SECONDS", 0.1)
        frozen.setattr(locks, "_kept_alive", nullcontext)
        with rig.farm.database.locks.holding("one"):
            eventually(lambda: is_free(other, "one"))
    assert is_free(rig.farm, "one")


def test_a_busy_holder_does_not_go_silent(rig, monkeypatch):
    monkeypatch.setattr(locks, "SILENCE_SECONDS", 5)
    spoke = text(
        "SELECT count(*) FROM pg_stat_activity JOIN pg_locks USING (pid) WHERE query = 'SELECT 1'"
    )

    def has_spoken():
        with rig.farm.database.reading() as session:
            return session.scalar(spoke)

    with rig.farm.database.locks.holding("one"):
        eventually(has_spoken, timeout=30)


def test_a_write_keeps_out_other_services_and_is_undone_if_it_fails(rig, other):
    is_locked = text("SELECT NOT pg_try_advisory_xact_lock(1634495607)")
    before = rig.now()
    with (
        suppress(InputError),
        rig.farm.database.writing() as session,
        other.database.reading() as others,
    ):
        session.execute(text("UPDATE clock SET seconds = 0"))
        assert (others.scalar(is_locked), rig.now()) == (True, before)
        raise InputError("It fails.")
    assert rig.now() == before


def test_two_schedulers_send_each_job_once(rig, other):
    rig.worker()
    jobs = [rig.submit(source(f"project-{number}"))["jobs"][0]["id"] for number in range(6)]
    schedulers = [Scheduler(farm, rig.broker) for farm in (rig.farm, other) * 2]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda scheduler: scheduler.dispatch(rig.now()), schedulers))
    assert [job_id for job_id, _ in rig.broker.sent] == jobs


def test_the_webhook_is_left_to_the_service_that_is_at_it(rig, other):
    rig.publish()
    with WebhookReceiver() as receiver:
        other.settings = type(other.settings)(**other.settings.model_dump() | receiver.settings)
        with rig.farm.database.locks.holding("webhook"):
            deliver_due(other, rig.url, time.time())
        assert receiver.builds() == []
        deliver_due(other, rig.url, time.time())
        assert len(receiver.builds()) == 1


def test_a_follow_is_checked_by_one_service(rig, other, upstream, monkeypatch):
    rig.worker()
    for name in ("first", "second"):
        upstream.release(name)
        rig.http.put(f"/api/v1/follows/{name}", files={"options": (None, "{}")}).raise_for_status()
    later, checked, real_check = time.time() + 3600, [], checking.check

    def check(farm, name, now):
        checked.append((name, farm))
        if farm is rig.farm:
            checking.check_due(other, later)
        real_check(farm, name, now)

    monkeypatch.setattr(checking, "check", check)
    checking.check_due(rig.farm, later)
    assert checked == [("first", rig.farm), ("second", other)]


@pytest.fixture
def service(rig, tmp_path):
    def service(name, **settings):
        return ServiceRegistry(
            rig.farm.settings.model_copy(update={"data_dir": tmp_path / name, **settings}),
            rig.farm.database,
        )

    return service


@pytest.mark.parametrize(
    ("running", "joining", "advice"),
    [
        (
            {},
            SHARED,
            (
                "give both the same ALLWHEEL_ADMIN_TOKEN and ALLWHEEL_BROKER_URL and"
                " ALLWHEEL_STORE_URL"
            ),
        ),
        (SHARED, SHARED | {"admin_token": None}, "give both the same ALLWHEEL_ADMIN_TOKEN[.]"),
        (
            SHARED,
            SHARED | {"store_url": "s3://other"},
            "Its ALLWHEEL_STORE_URL is s3://bucket/farm",
        ),
    ],
)
def test_a_service_that_would_not_share_with_a_running_one_is_refused(
    rig, service, monkeypatch, running, joining, advice
):
    monkeypatch.setattr(peers, "_SECONDS_TO_LISTEN", 120)
    rig.farm.registry = service("first", **running)
    rig.scheduler.tick()
    done = threading.Event()

    def keep_running():
        while not done.wait(0.1):
            rig.scheduler.tick()

    with ThreadPoolExecutor() as pool:
        pool.submit(keep_running)
        try:
            with (
                pytest.raises(InputError, match=f"first uses this database.*{advice}"),
                service("second", **joining).joined(),
            ):
                pass
        finally:
            done.set()


def test_a_killed_service_keeps_no_other_out(rig, service, monkeypatch):
    monkeypatch.setattr(peers, "_SECONDS_TO_LISTEN", 0.1)
    rig.scheduler.tick()
    with service("elsewhere").joined():
        assert rig.http.get("/healthz").is_success
