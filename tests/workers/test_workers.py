"""Real workers on Redis and PostgreSQL: how they stop, and what they ride out."""

import json
import signal
from pathlib import Path

import kombu
import psutil
import pytest

from support.farm import LiveFarm, end
from support.farm_projects import Gate, quick_project
from support.farm_rig import source
from support.farm_servers import eventually, is_running
from support.several_services import SCRIPTED


@pytest.fixture
def farm(tmp_path, redis_server, postgres):
    settings = {
        "broker_url": redis_server.url,
        "database_url": postgres.new_database(),
        "lease_seconds": 20,
    }
    with LiveFarm(tmp_path / "farm", runner=None, **settings) as farm:
        yield farm


@pytest.fixture
def gate(tmp_path):
    return Gate(tmp_path / "gate")


@pytest.mark.full
def test_a_finished_wheel_survives_restarts_and_a_job_past_the_visibility_timeout_runs_once(
    farm, gate, redis_server, tmp_path
):
    farm.add_worker("--jobs", "2")
    farm.wait_for_workers(2)
    build = farm.submit(quick_project(tmp_path / "project", during_build=gate.code))
    eventually(gate.arrivals)

    # This is the sweep that any worker makes, with the hour made short. The idle worker gets the
    # message.
    with kombu.Connection(
        redis_server.url, transport_options={"visibility_timeout": 0}
    ) as connection:
        channel = connection.default_channel
        assert channel.client.hlen("unacked") == 1
        channel.client.delete("unacked_mutex")
        channel.qos.restore_visible(interval=1)
        eventually(lambda: "Job 1 is not to be had" in farm.log(), "the second delivery")

    farm.service.kill()
    redis_server.stop()
    gate.open()
    eventually(lambda: "Job 1 waits for the service" in farm.log(), "the finished wheel")
    redis_server.start()
    farm.start()
    assert farm.wait(build).jobs[0].attempts == 1
    assert len(gate.arrivals()) == 1
    farm.wait(farm.submit(quick_project(tmp_path / "next", "next")))
    assert end(farm.workers[0], signal.SIGTERM) == 0


def test_a_worker_drains_on_sigterm_and_one_for_a_single_job_exits_after_it(farm, gate, tmp_path):
    draining = farm.add_worker()
    before_all = f"[tool.cibuildwheel]\nbefore-all = 'echo ran >> {tmp_path}/before-all'"
    first, second, third = (
        farm.submit(quick_project(tmp_path / name, name, during_build=gate.code, toml=before_all))
        for name in "abc"
    )
    eventually(gate.arrivals)
    draining.send_signal(signal.SIGTERM)
    gate.open()
    assert draining.wait(180) == 0
    assert [farm.client.build(build.id).state for build in (first, second, third)] == [
        "succeeded",
        "queued",
        "queued",
    ]

    assert farm.add_worker("--one-job", disposable=1).wait(180) == 0
    assert (tmp_path / "before-all").read_text() == "ran\n"
    assert sorted(farm.client.build(build.id).state for build in (second, third)) == [
        "queued",
        "succeeded",
    ]


@pytest.mark.full
def test_a_killed_workers_successor_removes_its_leftovers_and_takes_its_job(farm, gate, tmp_path):
    dumps_environment = f"pathlib.Path({str(tmp_path / 'seen')!r}).write_text(repr(os.environ))\n"
    token = farm.new_token("worker")
    killed = farm.add_worker(token=token)
    build = farm.submit(
        quick_project(tmp_path / "project", during_build=dumps_environment + gate.code)
    )
    compiler = psutil.Process(eventually(gate.arrivals)[0])

    seen = (tmp_path / "seen").read_text() + repr(
        [child.environ() for child in psutil.Process(killed.pid).children()]
    )
    assert "PATH" in seen
    assert not [
        secret for secret in (token, "broker-secret", "database-secret", farm.url) if secret in seen
    ]

    killed.kill()
    eventually(lambda: not is_running(compiler), "the build to end with its worker", timeout=15)
    leftover = farm.folder / "work/1/jobs/leftover"
    leftover.touch()
    successor = farm.add_worker()
    eventually(lambda: len(gate.arrivals()) == 2, "the second attempt")
    assert not leftover.exists()

    assert farm.cli("worker", "--retire", "worker").returncode == 0
    gate.open()
    assert farm.wait(build).jobs[0].attempts == 2
    assert successor.wait(180) == 0
    assert [
        worker["state"] for worker in json.loads(farm.cli("status", "--workers", "--json").stdout)
    ] == ["retired"]


@pytest.mark.full
def test_a_retired_file_keeps_a_restarted_worker_retired_until_it_is_removed(farm, tmp_path):
    def states():
        return [worker["state"] for worker in farm.http.get("/api/v1/workers").json()["items"]]

    retired_file = tmp_path / "retired"
    first = farm.add_worker(retired_file=retired_file)
    farm.wait_for_workers(1)
    assert farm.cli("worker", "--retire", "worker").returncode == 0
    assert first.wait(180) == 0

    farm.add_worker(retired_file=retired_file)
    eventually(
        lambda: f"To bring it back, remove {retired_file}" in farm.log(), "the restarted worker"
    )
    assert states() == ["retired"]
    retired_file.unlink()
    eventually(lambda: states() == ["idle"], "the worker to register again")


def test_the_time_limit_fails_a_job_and_a_revoked_worker_stops(farm, gate, tmp_path):
    worker = farm.add_worker(time_limit=2)
    build = farm.wait(
        farm.submit(quick_project(tmp_path / "project", during_build=gate.code)), "failed"
    )
    assert "ALLWHEEL_TIME_LIMIT" in build.failure.cause
    assert build.jobs[0].attempts == 1
    eventually(
        lambda: not any(Path(f"/proc/{pid}/cwd").exists() for pid in gate.arrivals()), timeout=15
    )

    farm.http.delete(f"/api/v1/tokens/{farm.http.get('/api/v1/tokens').json()['items'][-1]['id']}")
    assert worker.wait(180) == 2
    assert "unknown or revoked" in farm.log()


@pytest.mark.full
def test_a_worker_whose_engine_is_broken_steps_back_for_the_others(farm, tmp_path, monkeypatch):
    engine = tmp_path / "bin/podman"
    engine.parent.mkdir()
    engine.write_text('#!/bin/sh\n[ "$1" = ps ]\n')
    engine.chmod(0o755)
    with monkeypatch.context() as patch:
        patch.setitem(farm.environment, "PATH", str(engine.parent))
        broken = farm.add_worker(runner="container")
    build = farm.submit(quick_project(tmp_path / "project"))
    eventually(lambda: "takes no job for 10 seconds" in farm.log(), "the pause")
    assert end(broken, signal.SIGTERM) == 0

    farm.add_worker()
    assert "Cannot get the image" in "".join(
        event.text for event in farm.client.events(farm.wait(build).jobs[0].id)
    )


def test_a_builds_second_job_does_not_wait_behind_later_builds(farm, tmp_path):
    builds = []
    for name, pythons in (("first", ["3.11", "3.12"]), ("later", ["3.11"])):
        (tmp_path / f"scripted-{name}.tar").write_bytes(source(name))
        builds.append(farm.submit(tmp_path / f"scripted-{name}.tar", python=pythons))
    farm.add_worker(program=SCRIPTED)
    starts = [job.started_at for build in builds for job in farm.wait(build).jobs]
    assert starts == sorted(starts)
