"""However long the store takes, workers keep their leases."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from allwheel_service.store import DAY
from support.farm_rig import source
from support.farm_servers import eventually


@pytest.fixture
def store_url():
    return ""


def test_the_store_is_never_asked_under_the_databases_lock(rig, monkeypatch):
    backend, asked = rig.farm.store.backend, []

    def watch(name, method):
        def watched(*arguments):
            asked.append((name, rig.farm.database._writer.locked()))
            return method(*arguments)

        monkeypatch.setattr(backend, name, watched)

    methods = ("put", "find", "read", "delete", "check")
    for name in methods:
        watch(name, getattr(backend, name))
    wheel = rig.publish(symbols=b"symbols")
    rig.submit(source("tiny"), {"archs": ["x86_64"]})
    rig.http.get(wheel["url"]).raise_for_status()
    retried = rig.http.post("/api/v1/builds/1/retry").json()
    rig.http.post(f"/api/v1/builds/{retried['id']}/cancel").raise_for_status()
    rig.scheduler.tidy(time.time() + 31 * DAY)
    assert set(asked) == {(name, False) for name in methods}


def test_a_heartbeat_passes_more_stuck_downloads_than_there_are_threads_or_connections(
    rig, monkeypatch
):
    url = rig.publish()["url"]
    lease = rig.worker().claim(rig.submit(source("running"))["jobs"][0])
    find, stuck, answers = rig.farm.store.backend.find, [], threading.Event()

    def find_slowly(key):
        stuck.append(key)
        answers.wait()
        return find(key)

    monkeypatch.setattr(rig.farm.store.backend, "find", find_slowly)
    with ThreadPoolExecutor(45) as pool:
        try:
            downloads = [pool.submit(rig.http.get, url) for _ in range(45)]
            eventually(lambda: len(stuck) >= 40, "the downloads")
            assert lease.beat().status_code == 204
        finally:
            answers.set()
        assert {each.result().status_code for each in downloads} == {200}
