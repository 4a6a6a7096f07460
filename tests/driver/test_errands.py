"""What crosses between the build and the sealed container. The tests stand in for the host."""

import json
import zipfile
from types import SimpleNamespace

import pytest

from allwheel._driver.build import errands
from allwheel._driver.build.benchmark import Entrant
from allwheel._driver.output import Step
from allwheel._driver.protocol import Workspace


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

    def train(_plan, _errand):
        profile.parent.mkdir(parents=True)
        profile.write_text(f"counts of {wheel.read_text()}")
        return errands.Answer()

    def carry(_message):
        wheel.unlink()
        errands.serve_errand(plan)
        profile.unlink()
        workspace.reply_marker.touch()

    monkeypatch.setattr(errands, "_train", train)
    monkeypatch.setattr(errands, "send", carry)
    errand = errands.Errand(
        "train", [Entrant("v1", str(wheel), "v1")], profiles=str(workspace.work / "profiles")
    )
    assert errands.have_run(plan, Step("train"), errand) == errands.Answer()
    assert profile.read_text() == "counts of code"


def test_of_an_answer_only_profiles_enter_the_build(plan, monkeypatch):
    workspace = plan.workspace
    wheel, profile = workspace.work / "tiny.whl", "level0/profiles/a/tiny.gcda"
    wheel.touch()

    def answer(_message):
        assert not workspace.reply_marker.exists()
        with zipfile.ZipFile(workspace.reply_archive, "w") as archive:
            archive.writestr("values.json", json.dumps({"samples": {"v1": {"1": 0.5}}}))
            for name in (profile, "level0/profiles/rows.txt", "environment/rows.gcda"):
                archive.writestr(name, "")
        workspace.reply_marker.touch()

    monkeypatch.setattr(errands, "send", answer)
    entrants = [Entrant("v1", str(wheel), "v1")]
    timing = errands.Errand("levels", entrants)
    training = errands.Errand("train", entrants, profiles=str(workspace.work / "level0/profiles"))
    for errand, expected in ((timing, {wheel}), (training, {wheel, workspace.work / profile})):
        assert errands.have_run(plan, Step("train"), errand).samples == {"v1": {1: 0.5}}
        assert {path for path in workspace.work.rglob("*") if path.is_file()} == expected
