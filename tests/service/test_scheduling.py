"""Which job is sent where, and when."""

import time

from allwheel._cpu.levels import levels_of
from allwheel_service.scheduling.scheduler import IN_BROKER_PER_SHARE
from support.farm_rig import source

ARM = [level.name for level in levels_of("aarch64")]


def test_a_job_goes_to_the_queue_of_its_top_tested_level(rig):
    old, _ = rig.worker(top=1), rig.worker(top=2)
    everything = rig.submit()["jobs"][0]
    low = rig.submit(options={"levels": ["x86_64_v1"]})["jobs"][0]
    beyond = rig.submit(options={"levels": ["x86_64_v2", "x86_64_v4"], "ship-untested": True})[
        "jobs"
    ][0]

    assert dict(rig.dispatch()) == {
        everything["id"]: "allwheel.x86_64_v3",
        low["id"]: "allwheel.x86_64_v1",
        beyond["id"]: "allwheel.x86_64_v2",
    }
    assert beyond["untested_levels"] == ["x86_64_v4"]
    assert old.claim(everything) is None
    assert old.claim(low).assignment["shipped"] == ["x86_64_v1"]


def test_an_offline_worker_counts_until_it_is_retired(rig):
    new, _ = rig.worker(top=3), rig.worker(top=2)
    new.announce("stopped")
    waiting, insisting = rig.submit(), rig.submit(options={"levels": ["x86_64_v4"]})
    rig.dispatch()
    assert waiting["jobs"][0]["waiting_for"] == "a worker that runs x86_64_v4; none is online"

    assert rig.http.post(f"/api/v1/workers/{new.id}/retire").json()["state"] == "retired"
    assert rig.submit(source("later"))["jobs"][0]["levels"][-1] == "x86_64_v3"
    assert new.announce("running").json()["retired"]
    assert new.claim(waiting["jobs"][0]) is None
    assert (waiting["jobs"][0]["id"], "allwheel.x86_64_v3") in rig.dispatch()
    assert "No machine here can run x86_64_v4" in rig.get(insisting)["failure"]["cause"]
    assert not new.announce("starting").json()["retired"]


def test_arm_jobs_are_emulated_only_while_there_is_no_arm_worker(rig):
    rig.worker(emulates=ARM)
    assert [job["arch"] for job in rig.submit()["jobs"]] == ["x86_64"]
    rig.dispatch()
    both = rig.submit(source("both"), {"archs": ["x86_64", "aarch64"]})
    assert sorted(queue for _, queue in rig.dispatch()) == [
        "allwheel.aarch64_sve2.emulated",
        "allwheel.x86_64_v4_icl",
    ]

    rig.worker(top=1, arch="aarch64")
    native = rig.submit(source("native"), {"archs": ["aarch64"]})["jobs"][0]
    assert rig.dispatch() == [(native["id"], "allwheel.aarch64_v8_2")]

    worker = rig.worker(emulates=ARM)
    worker.claim(both["jobs"][0]).succeed()
    assert rig.http.get("/simple/both/").status_code == 404
    worker.claim(both["jobs"][1]).succeed()
    assert len(rig.get(both)["wheels"]) == 2


def test_the_oldest_python_goes_first_and_the_rest_side_by_side(rig):
    worker = rig.worker()
    build = rig.submit(options={"python": ["3.10", "3.11", "3.9"]})
    oldest, *rest = build["jobs"]
    assert [job_id for job_id, _ in rig.dispatch()] == [oldest["id"]]
    assert "Python 3.9" in rest[0]["waiting_for"]
    assert worker.claim(rest[0]) is None

    worker.claim(oldest).succeed()
    assert [job_id for job_id, _ in rig.dispatch()] == [job["id"] for job in rest]
    for job in rest:
        assert rig.get(build)["wheels"] == []
        worker.claim(job).succeed()
    assert len(rig.get(build)["wheels"]) == 3


def test_an_abi3_wheel_is_compiled_once_and_tested_on_each_python(rig):
    worker = rig.worker()
    build = rig.submit(options={"python": ["3.10", "3.12", "3.13t"]})
    first = worker.claim(build["jobs"][0])
    first.succeed(tags="cp310-abi3")
    covered, free_threaded = (worker.claim(job) for job in build["jobs"][1:])

    assert (
        covered.assignment["wheel"]["filename"]
        == f"tiny-1.0-{first.assignment['build_tag']}-cp310-abi3-linux_x86_64.whl"
    )
    assert free_threaded.assignment["wheel"] is None
    covered.succeed()
    free_threaded.succeed()
    done = rig.get(build)
    assert [job["tests_only"] for job in done["jobs"]] == [False, True, False]
    assert len(done["wheels"]) == 2


def test_of_two_equal_abi3_wheels_the_published_one_is_tested_on_both_pythons(rig):
    worker = rig.worker()
    build = rig.submit(options={"python": ["3.10", "3.11", "3.12"]})
    worker.claim(build["jobs"][0]).succeed()
    for lease in [worker.claim(job) for job in build["jobs"][1:]]:
        lease.succeed(tags="cp311-abi3")
    assert rig.get(build)["state"] == "queued"

    again = worker.claim(build["jobs"][2])
    again.succeed()
    assert again.assignment["wheel"]["sha256"] == rig.get(build)["wheels"][1]["sha256"]


def test_a_project_with_200_jobs_does_not_starve_anothers_first(rig):
    worker = rig.worker()
    flood = [rig.submit(source("flood"), {"rebuild": True})["jobs"][0] for _ in range(200)]
    in_broker = [job_id for job_id, _ in rig.dispatch()]
    other = rig.submit(source("other"))["jobs"][0]
    in_broker += [job_id for job_id, _ in rig.dispatch()]
    assert in_broker == [job["id"] for job in (*flood[:IN_BROKER_PER_SHARE], other)]

    worker.claim(flood[0])
    assert [job_id for job_id, _ in rig.dispatch()] == [flood[IN_BROKER_PER_SHARE]["id"]]


def test_a_message_is_sent_again_soon_beside_an_idle_worker_and_seldom_behind_busy_ones(rig):
    worker = rig.worker()
    first, second = (rig.submit(source(name)) for name in "ab")
    assert len(rig.dispatch()) == 2
    assert rig.dispatch() == []

    lease = worker.claim(first["jobs"][0])
    assert rig.dispatch(later=300) == []
    assert len(rig.dispatch(later=500)) == 1
    assert rig.get(second)["jobs"][0]["waiting_for"].endswith("all are busy")
    lease.succeed()
    assert [job_id for job_id, _ in rig.dispatch(later=520)] == [second["jobs"][0]["id"]]


def test_a_long_queue_in_the_broker_is_not_sent_again_unless_some_of_it_is_missing(rig):
    rig.worker()
    for name in "abc":
        rig.submit(source(name))
    rig.broker.length = len(rig.dispatch())
    assert rig.dispatch(later=1000) == []
    rig.broker.length = 2
    assert rig.dispatch(later=300) == []
    assert len(rig.dispatch(later=1000)) == 3


def test_jobs_wait_out_a_broker_that_is_down(rig):
    rig.worker()
    rig.broker.up = False
    build = rig.submit()
    assert rig.dispatch() == []
    assert "broker" in rig.get(build)["jobs"][0]["waiting_for"]
    assert rig.anonymous.get("/healthz").json() == {"broker_answers": False, "workers_online": 1}

    rig.broker.up = True
    assert len(rig.dispatch() + rig.dispatch()) == 1


def test_workers_of_one_kind_that_are_long_gone_are_forgotten(rig, monkeypatch):
    _, of_another_kind = rig.worker(top=1), rig.worker(top=3)
    rig.let_pass(2 * 86400)
    in_two_days = time.time() + 2 * 86400
    monkeypatch.setattr(time, "time", lambda: in_two_days)
    new = rig.worker(top=1)
    assert {worker["id"] for worker in rig.http.get("/api/v1/workers").json()["items"]} == {
        new.id,
        of_another_kind.id,
    }


def test_metrics_count_builds_jobs_and_workers(rig):
    worker = rig.worker(top=0)
    worker.claim(rig.submit(source("a"))["jobs"][0])
    rig.submit(source("b"))
    lines = rig.anonymous.get("/metrics").text.splitlines()
    assert 'allwheel_builds{state="running"} 1.0' in lines
    assert 'allwheel_jobs{level="x86_64_v1",state="queued"} 1.0' in lines
    assert 'allwheel_workers{state="busy"} 1.0' in lines
    assert rig.http.get("/api/v1/queues").json()["items"] == [
        {"level": "x86_64_v1", "queued": 1, "running": 1}
    ]
