"""Making a token, its expiry, and what revoking it does."""

import time

import pytest
from click.testing import CliRunner

from allwheel._cli.main import cli
from allwheel_service.builds import intake
from support.farm_rig import bearer, source


def make(rig, role="upload", **fields):
    return rig.http.post("/api/v1/tokens", json={"name": "Ada", "role": role, **fields})


def test_a_token_expires_and_its_builds_go_on(rig, monkeypatch):
    token = make(rig, expires_in_days=2).json()
    build = rig.submit(token=token["secret"])
    later = time.time() + 2 * 86400
    monkeypatch.setattr(time, "time", lambda: later)
    refusal = rig.upload(token=token["secret"]).json()["error"]
    assert (refusal["code"], "expired" in refusal["message"]) == ("bad_token", True)
    states = [each["state"] for each in rig.http.get("/api/v1/tokens").json()["items"]]
    assert (states, rig.get(build)["state"]) == (["active", "expired"], "queued")
    for days in (0, -1, 1e300, "nan"):
        assert make(rig, expires_in_days=days).status_code == 400


def test_a_mistyped_project_is_caught_and_a_new_one_is_named(rig):
    rig.publish("brisk")
    for role, name in (("upload", "brsik"), ("read", "brsik"), ("read", "unlike")):
        error = make(rig, role, projects=["brisk", name]).json()["error"]
        assert error["code"] == "unknown_project"
        assert ("brisk" in error["message"]) == (name == "brsik")
    assert len(rig.http.get("/api/v1/tokens").json()["items"]) == 1
    assert make(rig, projects=["Brisk", "unlike"]).json()["unknown_projects"] == ["unlike"]
    assert make(rig, "read", projects=["brisk2"], new_projects=True).status_code == 201


@pytest.mark.differs_on_postgresql
def test_revoking_cancels_the_tokens_unfinished_builds_and_no_other(rig):
    token, worker = make(rig).json(), rig.worker()
    builds = [rig.submit(source(name), token=token["secret"]) for name in "abcd"]
    builds.append(rig.submit())
    assert [each["sent_by"] for each in builds[-2:]] == ["Ada", "first admin"]
    worker.claim(builds[0]["jobs"][0]).succeed()
    rig.http.post("/api/v1/builds/2/cancel").raise_for_status()
    running = worker.claim(builds[2]["jobs"][0])

    assert rig.http.delete(f"/api/v1/tokens/{token['id']}").json()["cancelled_builds"] == ["3", "4"]
    assert running.succeed().status_code == 409
    states = [rig.get(each)["state"] for each in builds]
    assert states == ["succeeded", "cancelled", "cancelled", "cancelled", "queued"]
    assert "revoked" in rig.events(builds[3]["jobs"][0])[-1]["text"]


def test_an_upload_that_is_under_way_when_its_token_is_revoked_starts_nothing(rig, monkeypatch):
    token, terms = make(rig).json(), intake.terms

    def revoking_meanwhile(farm):
        rig.anonymous.delete(f"/api/v1/tokens/{token['id']}", headers=bearer("admin"))
        return terms(farm)

    monkeypatch.setattr(intake, "terms", revoking_meanwhile)
    assert rig.upload(token=token["secret"]).json()["error"]["code"] == "bad_token"
    assert rig.http.get("/api/v1/builds").json()["items"] == []


def test_the_commands(rig):
    def run(command):
        runner = CliRunner(env={"ALLWHEEL_URL": rig.url, "ALLWHEEL_TOKEN": "admin"})
        return runner.invoke(cli, ["token", *command.split()])

    made = run("create Ada --project tiny --expires-in-days 0.5")
    assert "no wheel of tiny" in made.stderr
    rig.submit(token=made.stdout.strip())
    assert "never" not in run("list").stdout.splitlines()[-1]
    assert run("revoke 2").stdout.endswith("builds: 1.\n")
    for flags in ("--claim sub=a", "--issuer i --claim sub", "--issuer i --claim a=1 --claim a=2"):
        assert run(f"create ci --project tiny {flags}").exit_code == 2
