"""A worker's lease against the real service, with the faults of a network between them."""

import errno
import hashlib
from collections import Counter, defaultdict, deque
from contextlib import closing

import pytest

from allwheel._api.builds import Failure
from allwheel._api.workers import BATCH_CHARACTERS, BATCH_EVENTS, Outcome, Success
from allwheel._client.connection import Connection, DiskFullError, RefusalError, ServiceFaultError
from allwheel._driver.protocol import Event
from allwheel._errors import CancelledError, UnavailableError
from allwheel_service.builds import results
from allwheel_service.errors import ApiError
from allwheel_service.scheduling import jobs
from allwheel_workers.lease import Lease
from support.farm_rig import Rig
from support.farm_servers import eventually

FAILED = Outcome(failure=Failure(cause="it broke"))
# Only the lease's pauses follow from this. The service's own term is far longer than any test.
SECONDS = 0.04


class FaultyConnection(Connection):
    """`faults` holds, by the last part of a path, what the next requests lose: the "request" or the
    "reply".
    """

    def __init__(self, url):
        super().__init__(url, "admin")
        self.faults = defaultdict(deque)
        self.tries = Counter()

    def send(self, method, path, **arguments):
        action = path.rpartition("/")[2]
        self.tries[action] += 1
        lost = self.faults[action].popleft() if self.faults[action] else None
        reply = None if lost == "request" else super().send(method, path, **arguments)
        if lost:
            raise UnavailableError(f"The {lost} was lost.")
        return reply


@pytest.fixture
def rig(tmp_path):
    with closing(Rig(tmp_path / "data", lease_seconds=3600)) as rig:
        yield rig


@pytest.fixture
def service(rig):
    with closing(FaultyConnection(rig.url)) as service:
        yield service


@pytest.fixture
def build(rig):
    # A build gets its levels from the workers that are there.
    rig.worker()
    return rig.submit()


@pytest.fixture
def lease(rig, service, build):
    lease = Lease(service, build["jobs"][0]["id"], SECONDS)
    assert lease.claim(rig.worker().id)
    return lease


@pytest.fixture
def result(tmp_path):
    path = tmp_path / "result"
    path.write_bytes(b"a wheel" * 1000)
    return path


def say(lease, lines):
    for line in lines:
        lease.listen(Event("log", "compile", text=line))


def stored_lines(rig, lease):
    return [event["text"] for event in rig.events({"id": lease.job_id}) if event["kind"] == "log"]


@pytest.mark.parametrize("lost", ["request", "reply"])
def test_events_arrive_once_in_order_and_before_the_outcome(rig, service, build, lease, lost):
    lines = [str(number) for number in range(BATCH_EVENTS + 10)]
    service.faults["heartbeat"] += [lost, None, lost]
    say(lease, lines)
    lease.finish(FAILED)
    assert not service.faults["heartbeat"]
    assert stored_lines(rig, lease) == lines
    assert rig.get(build)["state"] == "failed"


def test_heartbeats_carry_events_through_an_outage(rig, service, lease):
    service.faults["heartbeat"] += ["reply", "request", "request"]
    say(lease, ["one"])
    with lease.kept_alive():
        eventually(lambda: not service.faults["heartbeat"])
        say(lease, ["two"])
        eventually(lambda: "two" in stored_lines(rig, lease), timeout=30)
    assert stored_lines(rig, lease) == ["one", "two"]
    assert not lease.cancel.is_set()


def test_a_claim_whose_reply_is_lost_still_gets_the_job_and_a_rival_does_not(rig, service, build):
    job = build["jobs"][0]["id"]
    service.faults["claim"] += ["reply"]
    assert Lease(service, job, SECONDS).claim(rig.worker().id).project == "tiny"
    assert Lease(service, job, SECONDS).claim(rig.worker().id) is None


@pytest.mark.parametrize("cause", ["expired", "cancelled"])
def test_a_lost_lease_stops_even_a_silent_job(rig, build, lease, cause):
    with lease.kept_alive():
        if cause == "expired":
            rig.expire_leases()
        else:
            rig.http.post(f"/api/v1/builds/{build['id']}/cancel").raise_for_status()
        assert lease.cancel.wait(30)
    with pytest.raises(RefusalError):
        lease.finish(FAILED)


def test_an_outage_is_waited_out(rig, service, build, lease, result):
    service.faults["files"] += ["request"] * 5 + ["reply"]
    service.faults["outcome"] += ["request"] * 5
    sha256 = lease.upload(result)
    assert sha256 == hashlib.sha256(result.read_bytes()).hexdigest()
    assert rig.farm.store.read(sha256) == result.read_bytes()
    lease.finish(FAILED)
    assert (service.tries["files"], service.tries["outcome"]) == (7, 6)
    assert rig.get(build)["state"] == "failed"


def test_a_stopped_job_does_not_wait_for_the_service(service, lease, result):
    service.faults["files"] += ["request"]
    lease.cancel.set()
    with pytest.raises(CancelledError):
        lease.upload(result)


def test_a_full_disk_is_not_waited_out(rig, service, lease, result, monkeypatch):
    def keep(*_):
        # Only once, so that a lease that tries again fails this test and does not hang it.
        monkeypatch.undo()
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(rig.farm.store, "keep", keep)
    with pytest.raises(DiskFullError):
        lease.upload(result)
    assert service.tries["files"] == 1


def test_long_lines_are_cut_and_sent_in_several_heartbeats(rig, service, lease):
    longest = "x" * 20_000
    count = BATCH_CHARACTERS // len(longest)
    say(lease, [longest] + [f"{longest}y"] * count)
    lease.finish(FAILED)
    assert stored_lines(rig, lease) == [longest] + [f"{longest} [cut]"] * count
    assert service.tries["heartbeat"] > 1


def breaking(monkeypatch, owner, name, error, times=1000):
    real, left = getattr(owner, name), iter(range(times))

    def broken(*arguments, **keywords):
        if next(left, None) is not None:
            raise error
        return real(*arguments, **keywords)

    monkeypatch.setattr(owner, name, broken)


def test_a_request_that_keeps_breaking_the_service_is_given_up(service, lease, result, monkeypatch):
    breaking(monkeypatch, jobs, "held_job", OSError(errno.EIO, "a fault"))
    with pytest.raises(ServiceFaultError):
        lease.upload(result)
    assert service.tries["files"] == 20


def test_a_result_that_keeps_breaking_the_service_fails_its_job(rig, build, lease, monkeypatch):
    breaking(monkeypatch, results, "take_success", OSError(errno.EIO, "a fault"))
    assert lease.finish(Outcome(success=Success(report="0" * 64, wheel=None))).failure
    assert "could not hand in" in rig.get(build)["failure"]["cause"]


@pytest.mark.parametrize(("status", "times"), [(500, 3), (502, 25), (503, 25), (504, 25)])
def test_a_passing_fault_and_any_absence_are_waited_out(
    service, lease, result, monkeypatch, status, times
):
    breaking(monkeypatch, jobs, "held_job", ApiError(status, "away", "Not now."), times)
    lease.upload(result)
    assert service.tries["files"] == times + 1


def test_heartbeats_make_way_for_a_slow_service_unless_the_log_piles_up():
    lease = Lease(None, 1, 45)
    assert [lease._pause_after(seconds) for seconds in (0.005, 0.1, 10)] == [0.2, 1, 2]
    for _ in range(BATCH_EVENTS):
        lease.listen(Event("log", "compile", text="a line"))
    assert lease._pause_after(10) == 0
