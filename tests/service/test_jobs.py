"""Leases, attempts, results and logs."""

import itertools
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from allwheel._api.workers import CHECKSUM_HEADER, LEASE_HEADER
from allwheel_service.scheduling.jobs import DEADLINE_GRACE
from allwheel_service.scheduling.scheduler import Scheduler
from support.farm_rig import PlayedLease, sha256, source

pytestmark = pytest.mark.differs_on_postgresql


def test_of_many_claims_at_once_one_wins(rig):
    workers = [rig.worker() for _ in range(8)]
    job = rig.submit()["jobs"][0]
    with ThreadPoolExecutor(8) as pool:
        leases = list(filter(None, pool.map(lambda worker: worker.claim(job), workers)))
    assert len(leases) == 1


def test_a_claim_whose_reply_was_lost_can_be_sent_again(rig):
    worker = rig.worker()
    build = rig.submit()
    lease = worker.claim(build["jobs"][0])
    assert worker.claim(build["jobs"][0], lease.secret).assignment == lease.assignment
    assert rig.get(build)["jobs"][0]["attempts"] == 1


def test_a_result_from_a_lost_lease_is_refused(rig):
    frozen, other = rig.worker(), rig.worker()
    build = rig.submit()
    lost = frozen.claim(build["jobs"][0])
    rig.expire_leases()
    assert len(rig.dispatch()) == 1
    held = other.claim(build["jobs"][0])

    assert [reply.status_code for reply in (lost.beat(), lost.succeed(), lost.fail())] == [409] * 3
    assert rig.get(build)["state"] == "running"
    held.succeed()
    assert rig.get(build)["state"] == "succeeded"
    assert held.fail().status_code == 409


def test_a_worker_reaches_only_the_job_that_it_holds(rig):
    worker = rig.worker()
    mine, theirs = (worker.claim(rig.submit(source(name))["jobs"][0]) for name in "ab")
    misused = PlayedLease(rig.http, theirs.job_id, mine.secret, theirs.assignment)
    assert misused.succeed().status_code == misused.beat().status_code == 409
    assert misused.post("files", {CHECKSUM_HEADER: sha256(b"x")}, content=b"x").status_code == 409

    def fetch(lease):
        path = f"/internal/jobs/{mine.job_id}/files/{lease.assignment['source_sha256']}"
        return rig.http.get(path, headers={LEASE_HEADER: mine.secret})

    assert fetch(mine).content == source("a")
    assert fetch(theirs).status_code == 404


def test_a_lost_worker_gets_three_attempts_and_a_compile_error_one(rig):
    worker = rig.worker()
    lost, broken = rig.submit(source("lost")), rig.submit(source("broken"))
    worker.claim(broken["jobs"][0]).fail(
        "no such type", stage="compile", level="x86_64_v2", log_tail="a.c:1"
    )
    assert rig.get(broken)["failure"] == {
        "cause": "no such type",
        "stage": "compile",
        "level": "x86_64_v2",
        "log_tail": "a.c:1",
        "code": None,
    }

    job = lost["jobs"][0]
    worker.claim(job).post("outcome", json={})
    assert rig.get(lost)["jobs"][0]["attempts"] == 0
    worker.claim(job).fail("the engine is away", try_again=True)
    worker.claim(job)
    worker.announce("starting")
    worker.claim(job)
    rig.expire_leases()
    assert "stopped answering. That was attempt 3" in rig.get(lost)["failure"]["cause"]
    assert rig.dispatch() == []


def test_leases_outlast_the_services_own_absence(rig):
    build = rig.submit()
    worker = rig.worker()
    rig.dispatch()
    lease = worker.claim(build["jobs"][0])
    rig.let_pass(3600)
    Scheduler(rig.farm, rig.broker).tick()
    assert lease.succeed().status_code == 204


def test_a_job_that_its_worker_does_not_end_fails_at_the_deadline(rig):
    worker = rig.worker()
    build = rig.submit()
    rig.configure(lease_seconds=10**6)
    lease = worker.claim(build["jobs"][0])
    rig.scheduler.sweep(rig.now() + DEADLINE_GRACE)
    assert lease.beat().status_code == 204
    rig.scheduler.sweep(rig.now() + DEADLINE_GRACE + 101)
    assert "time limit" in rig.get(build)["failure"]["cause"]
    assert lease.beat().status_code == 409


def test_one_failing_job_stops_the_rest_and_publishes_nothing(rig):
    worker = rig.worker()
    build = rig.submit(options={"python": ["3.10", "3.11", "3.12"]})
    first = worker.claim(build["jobs"][0])
    filename = f"tiny-1.0-{first.assignment['build_tag']}-cp310-cp310-linux_x86_64.whl"
    first.succeed(filename=filename)
    failing, running = (worker.claim(job) for job in build["jobs"][1:])
    failing.fail()

    assert running.beat().status_code == 409
    done = rig.get(build)
    assert [job["state"] for job in done["jobs"]] == ["succeeded", "failed", "cancelled"]
    assert (done["state"], done["wheels"]) == ("failed", [])
    for path in ("/simple/tiny/", f"/files/{filename}"):
        assert rig.http.get(path).status_code == 404


def test_cancel_and_retry(rig):
    worker = rig.worker()
    build = rig.submit(options={"fp-contract": True})
    lease = worker.claim(build["jobs"][0])
    lease.beat({"kind": "started"})
    path = f"/api/v1/builds/{build['id']}"
    assert rig.http.post(f"{path}/retry").status_code == 409

    cancelled = rig.http.post(f"{path}/cancel").json()
    assert (cancelled["state"], cancelled["jobs"][0]["stages"][0]["state"]) == (
        "cancelled",
        "stopped",
    )
    assert lease.succeed().status_code == 409
    again = rig.http.post(f"{path}/retry").json()
    assert (again["retry_of"], again["options"]) == (build["id"], {"fp-contract": True})
    worker.claim(again["jobs"][0]).succeed()
    assert rig.http.post(f"/api/v1/builds/{again['id']}/cancel").status_code == 409
    assert rig.get(build)["state"] == "cancelled"


def test_a_result_that_is_not_the_projects_fails_the_build(rig):
    worker = rig.worker()
    other = "Metadata-Version: 2.1\nName: {}\nVersion: {}\n".format
    for result, cause in [
        (
            {
                "filename": "numpy-1.0-{}-cp311-cp311-linux_x86_64.whl",
                "metadata": other("numpy", "1.0"),
            },
            "of numpy",
        ),
        (
            {
                "filename": "tiny-2.0-{}-cp311-cp311-linux_x86_64.whl",
                "metadata": other("tiny", "2.0"),
            },
            "version is 2.0",
        ),
        ({"filename": "tiny-1.0-999-cp311-cp311-linux_x86_64.whl"}, "build tag"),
        ({"filename": "tiny-1.0-{}-cp311-cp311-linux_aarch64.whl"}, "not for x86_64"),
        ({"filename": "tiny.exe"}, "Invalid wheel filename"),
        ({"metadata": other("numpy", "1.0")}, "another project"),
        ({"content": b"not a zip"}, "not a zip"),
        ({"reported": "0" * 64}, "another wheel"),
    ]:
        build = rig.submit()
        lease = worker.claim(build["jobs"][0])
        named = {
            key: value.format(lease.assignment["build_tag"]) if key == "filename" else value
            for key, value in result.items()
        }
        lease.succeed(**named)
        assert cause in rig.get(build)["failure"]["cause"]
    assert rig.http.get("/api/v1/projects").json()["items"] == []


def test_a_damaged_or_oversized_result_is_not_stored(rig):
    worker = rig.worker()
    lease = worker.claim(rig.submit()["jobs"][0])
    assert (
        lease.post("files", {CHECKSUM_HEADER: sha256(b"sent")}, content=b"came").status_code == 400
    )
    rig.configure(wheel_limit=3)
    assert (
        lease.post("files", {CHECKSUM_HEADER: sha256(b"came")}, content=b"came").status_code == 413
    )
    assert not any(rig.farm.store.has(sha256(data)) for data in (b"sent", b"came"))


def test_a_nameless_project_gets_its_name_from_its_wheel_and_no_cache(rig):
    worker = rig.worker()
    build = rig.submit(source(None), {"python": ["3.11", "3.12"]})
    assert build["project"] is None
    for job in build["jobs"]:
        lease = worker.claim(job)
        assert lease.assignment["project"] is None
        lease.succeed()
    assert rig.get(build)["project"] == "learned"


def test_events_are_stored_once_and_read_from_any_offset(rig):
    worker = rig.worker()
    build = rig.submit()
    job = build["jobs"][0]
    lease = worker.claim(job)
    events = [
        {"kind": "started", "level": "x86_64_v1", "time": 100},
        {"text": "a \0 <b> ü"},
        {"kind": "passed", "level": "x86_64_v1", "time": 103},
        {"kind": "started", "stage": "a later stage"},
    ]
    lease.beat(*events[:2])
    lease.beat(*events)
    lease.beat(*events[2:], sent_before=2)

    assert [event["id"] for event in rig.events(job)] == [1, 2, 3, 4, 5]
    page = rig.http.get(f"/api/v1/jobs/{job['id']}/events?after=2&limit=2").json()
    assert ([event["text"] for event in page["items"]], page["next"]) == (["a \0 <b> ü", ""], "4")
    stages = rig.get(build)["jobs"][0]["stages"]
    assert [
        (stage["stage"], stage["level"], stage["state"], stage["seconds"]) for stage in stages
    ] == [
        ("compile", "x86_64_v1", "passed", 3),
        ("a later stage", None, "running", None),
    ]
    assert "compile: a \0 <b> ü\n" in rig.http.get(f"/api/v1/builds/{build['id']}/log").text


def test_a_worker_cannot_fill_the_database_with_its_log(rig):
    rig.configure(log_limit=100)
    worker = rig.worker()
    job = rig.submit()["jobs"][0]
    lease = worker.claim(job)
    for count in range(10):
        lease.beat({"text": "x" * 150}, sent_before=count)
    assert len(rig.events(job)) == 4
    assert "ALLWHEEL_LOG_LIMIT" in rig.events(job)[-1]["text"]


def test_no_order_of_events_breaks_the_promises(rig):
    """A finished build never changes, only whole builds are published, and all can finish."""
    chance = random.Random(1)
    workers = [rig.worker(), rig.worker()]
    builds = [rig.submit(source(f"p{number}"), {"python": ["3.11", "3.12"]}) for number in range(6)]
    jobs = [job for build in builds for job in build["jobs"]]
    leases = [workers[0].claim(jobs[0])]
    actions = {
        lambda: leases.extend(
            filter(None, [chance.choice(workers).claim(chance.choice(jobs))])
        ): 20,
        lambda: chance.choice(leases[-4:]).succeed(tags=chance.choice([None, "cp311-abi3"])): 10,
        lambda: chance.choice(leases).fail(try_again=chance.random() < 0.7): 3,
        lambda: chance.choice(leases).post("outcome", json={}): 2,
        lambda: rig.http.post(f"/api/v1/builds/{chance.choice(builds)['id']}/cancel"): 1,
        lambda: chance.choice(workers).announce("starting"): 1,
        rig.expire_leases: 2,
    }
    finished = {}

    def check():
        for build in rig.http.get("/api/v1/builds").json()["items"]:
            states = {job["state"] for job in build["jobs"]}
            assert (
                (build["state"] == "succeeded")
                == (states == {"succeeded"})
                == bool(build["wheels"])
            )
            assert all(job["attempts"] <= 3 for job in build["jobs"])
            if build["finished_at"] or build["id"] in finished:
                assert finished.setdefault(build["id"], build) == build
                assert not states & {"queued", "running"}

    for action in chance.choices(list(actions), list(actions.values()), k=80):
        action()
        check()
    rig.expire_leases()
    hours = itertools.count(3600, 3600)
    while sent := rig.dispatch(later=next(hours)):
        workers[0].claim({"id": sent[0][0]}).succeed()
    check()
    assert len(finished) == len(builds)
