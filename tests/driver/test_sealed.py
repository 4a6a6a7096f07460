"""What crosses between the build and the sealed container. The tests stand in for the host."""

import zipfile
from types import SimpleNamespace

import pytest

from allwheel._driver import sealed
from allwheel._driver.benchmark.runs import TimedWheel
from allwheel._driver.benchmark.tasks import Reply, TimingTask, TrainingTask, run_workload
from allwheel._driver.output import Step
from allwheel._driver.protocol import Workspace, to_json


@pytest.fixture
def plan(tmp_path):
    workspace = Workspace(
        str(tmp_path),
        "",
        "",
        "x86_64",
        "",
        "",
        "",
        {},
        "",
        0,
        cache_downloads=False,
        in_container=True,
    )
    (workspace.benchmark_environments / "original").mkdir(parents=True)
    verify = SimpleNamespace(workspace=workspace)
    return SimpleNamespace(workspace=workspace, verify=verify, has_workload=True, published="")


def test_a_wheel_goes_there_and_its_profile_comes_back(plan, monkeypatch):
    workspace = plan.workspace
    wheel, profile = (
        workspace.work / "tiny.whl",
        workspace.work / "profiles" / "llvm-14" / "a.profraw",
    )
    wheel.write_text("code")

    def train(_task, _plan):
        profile.parent.mkdir(parents=True)
        profile.write_text(f"counts of {wheel.read_text()}")
        return Reply()

    def carry(_message):
        wheel.unlink()
        sealed.serve_task(plan, [TrainingTask, TimedWheel])
        profile.unlink()
        workspace.reply_marker.touch()

    monkeypatch.setattr(TrainingTask, "run", train)
    monkeypatch.setattr(sealed, "send", carry)
    task = TrainingTask(
        [TimedWheel("v1", str(wheel), "v1")], "", "", str(workspace.work / "profiles")
    )
    assert run_workload(plan, Step("train"), task) == Reply()
    assert profile.read_text() == "counts of code"


def test_of_a_reply_only_profiles_enter_the_build(plan, monkeypatch):
    workspace = plan.workspace
    wheel, profile = workspace.work / "tiny.whl", "level0/profiles/a/tiny.gcda"
    wheel.touch()

    def answer(_message):
        assert not workspace.reply_marker.exists()
        with zipfile.ZipFile(workspace.reply_archive, "w") as archive:
            archive.writestr("values.json", to_json(Reply({"v1": {1: 0.5}})))
            for name in (profile, "level0/profiles/rows.txt", "environment/rows.gcda"):
                archive.writestr(name, "")
        workspace.reply_marker.touch()

    monkeypatch.setattr(sealed, "send", answer)
    wheels = [TimedWheel("v1", str(wheel), "v1")]
    timing = TimingTask("levels", wheels)
    training = TrainingTask(wheels, "", "", str(workspace.work / "level0/profiles"))
    for task, expected in ((timing, {wheel}), (training, {wheel, workspace.work / profile})):
        assert run_workload(plan, Step("train"), task).samples == {"v1": {"1": 0.5}}
        assert {path for path in workspace.work.rglob("*") if path.is_file()} == expected
