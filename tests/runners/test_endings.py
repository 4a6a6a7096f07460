"""A command that a signal ends leaves nothing, and costs a farm's job nothing."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

from support.farm import ALLWHEEL, QUICK, LiveFarm, end
from support.farm_projects import Gate, quick_project
from support.farm_servers import eventually

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def _signals_are_not_ignored():
    """The commands would inherit that from a suite that runs under nohup or in the background."""
    before = {
        each: signal.signal(each, signal.default_int_handler)
        for each in (signal.SIGINT, signal.SIGHUP)
    }
    yield
    for each, handler in before.items():
        signal.signal(each, handler)


@pytest.fixture
def gate(tmp_path):
    return Gate(tmp_path / "gate")


@pytest.mark.parametrize(
    ("prefix", "signals", "status"),
    [
        ([], [signal.SIGINT], 130),
        ([], [signal.SIGHUP, signal.SIGHUP], -signal.SIGHUP),
        (["nohup"], [signal.SIGHUP, signal.SIGTERM], -signal.SIGTERM),
    ],
    ids=["ctrl-c", "closed-terminal", "nohup"],
)
def test_a_build_removes_its_folders(tmp_path, gate, prefix, signals, status):
    project, scratch = (
        quick_project(tmp_path / "project", during_build=gate.code),
        tmp_path / "scratch",
    )
    scratch.mkdir()
    command = [
        *prefix,
        *ALLWHEEL,
        "build",
        project,
        "--runner=host",
        f"--levels={QUICK['levels'][0]}",
    ]
    variables = {
        **os.environ,
        "TMPDIR": str(scratch),
        "ALLWHEEL_CACHE_DIR": str(tmp_path / "cache"),
    }
    with subprocess.Popen(command, cwd=tmp_path, env=variables) as process:
        (compiler,) = eventually(gate.arrivals)
        for each in signals:
            process.send_signal(each)
    assert process.returncode == status
    assert not [*scratch.iterdir(), *tmp_path.glob("cache/projects/*/work-*/")]
    assert not Path(f"/proc/{compiler}").exists()


@pytest.mark.full
def test_a_closed_terminal_costs_the_job_no_attempt(tmp_path, gate):
    with LiveFarm(tmp_path / "farm") as farm:
        build = farm.submit(quick_project(tmp_path / "project", during_build=gate.code))
        eventually(gate.arrivals)
        end(farm.service, signal.SIGHUP)
        assert not list(farm.data.glob("work/*/jobs/*"))

        farm._command[-2:] = ["--no-worker"]
        farm.start()
        workers = farm.add_worker("--jobs", "2")
        eventually(lambda: len(gate.arrivals()) == 2, "the second start")
        assert end(workers, signal.SIGHUP) == 0

        gate.open()
        farm.add_worker()
        assert farm.wait(build).jobs[0].attempts == 1
