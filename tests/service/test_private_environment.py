"""A build's `environment` can hold secrets, so only the project's uploaders see it."""

import time
from contextlib import closing

import pytest

from allwheel._model.findings import Weighed
from allwheel_service.db.models import FollowRow
from support.dashboard_scenes import X86, Job
from support.farm_rig import Rig, bearer, source

SECRET = "s3cret-value"
ENVIRONMENT = f"TOKEN='{SECRET}' DEBUG=1"
GIVEN = {"environment": ENVIRONMENT}


@pytest.fixture
def rig(tmp_path):
    with closing(Rig(tmp_path / "data")) as rig:
        yield rig


def finish(rig, worker, build, *, succeeds, prints=SECRET):
    job = Job(worker, build["jobs"][0])
    job.send(
        {"kind": "started", "level": X86[0], "text": prints},
        {"level": X86[0], "text": f"error: {prints}"},
    )
    if succeeds:
        job.lease.succeed(
            options=job.lease.assignment["options"], warnings=[f"It said {prints}."]
        ).raise_for_status()
    else:
        job.lease.fail(
            f"it said {prints}", stage="compile", level=X86[0], log_tail=prints
        ).raise_for_status()
    return rig.get(build)


def showing_the_secret(rig, builds, token):
    paths = ["/", "/api/v1/builds", "/api/v1/follows", "/workers"]
    for build in builds:
        paths += ["/projects/tiny"] * bool(build["wheels"])
        job = build["jobs"][0]
        paths += [
            build["url"],
            f"/api/v1/builds/{build['id']}",
            f"/api/v1/builds/{build['id']}/log",
        ]
        paths += [
            f"/api/v1/jobs/{job['id']}/events",
            f"/jobs/{job['id']}/lines?last=9",
            job["report_url"],
        ]
        paths += [wheel["report_url"] for wheel in build["wheels"]]
    headers = bearer(token) if token else {}
    replies = {path: rig.anonymous.get(path, headers=headers) for path in filter(None, paths)}
    for build in builds:
        stream = {**headers, "Accept": "text/event-stream"}
        replies[f"stream {build['id']}"] = rig.anonymous.get(build["url"], headers=stream)
    assert {reply.status_code for reply in replies.values()} <= {200, 401, 403}
    return set(replies), {path for path, reply in replies.items() if SECRET in reply.text}


def test_only_the_projects_uploaders_see_a_given_environment_or_what_the_job_printed(rig):
    worker = rig.worker()
    builds = [
        finish(rig, worker, rig.submit(source(version=version), GIVEN), succeeds=succeeds)
        for version, succeeds in (("1", True), ("2", False))
    ]
    with rig.farm.database.writing() as session:
        now = time.time()
        session.add(
            FollowRow(
                name="tiny",
                options=GIVEN,
                known_versions=[],
                token_id=1,
                created_at=now,
                due_at=now,
            )
        )

    for outsider in (
        None,
        rig.new_token("read"),
        rig.new_token("worker"),
        rig.new_token("upload", ["other"]),
    ):
        assert not showing_the_secret(rig, builds, outsider)[1]
    asked, showing = showing_the_secret(rig, builds, rig.new_token("upload", ["tiny"]))
    assert asked - showing == {"/workers", "/projects/tiny"}

    assert rig.anonymous.get("/api/v1/builds/1").json()["options"] == {"environment": "****"}
    url = builds[0]["wheels"][0]["report_url"]
    assert len(rig.anonymous.get(url).json()["warnings"]) == 1
    assert {client.get(url).headers["Cache-Control"] for client in (rig.http, rig.anonymous)} == {
        "no-store"
    }


def test_an_environment_from_the_source_is_hidden_but_leaves_the_log_open(rig):
    worker = rig.worker()
    build = rig.submit(source(more=f'[tool.allwheel]\nenvironment = "{ENVIRONMENT}"'))
    build = finish(rig, worker, build, succeeds=True, prints="nothing much")
    assert SECRET in rig.http.get(build["jobs"][0]["report_url"]).text
    assert not showing_the_secret(rig, [build], None)[1]
    assert "nothing much" in rig.anonymous.get("/api/v1/builds/1/log").text


def test_an_operators_recipe_is_as_private_as_an_upload(rig, tmp_path):
    (tmp_path / "tiny.toml").write_text(
        f'reason = "It needs a token."\nenvironment = "{ENVIRONMENT}"'
    )
    rig.configure(recipes=tmp_path)
    worker = rig.worker()
    build = finish(rig, worker, rig.submit(), succeeds=False)
    assert SECRET in build["failure"]["cause"]
    assert not showing_the_secret(rig, [build], None)[1]


def test_a_guessed_name_does_not_hand_the_environment_to_that_projects_token(rig):
    worker = rig.worker()
    build = finish(
        rig, worker, rig.submit(source(None, more="setup(name='tiny')"), GIVEN), succeeds=False
    )
    assert build["likely_project"] == "tiny"
    token = bearer(rig.new_token("upload", ["tiny"]))
    assert SECRET not in rig.anonymous.get(build["url"], headers=token).text
    assert rig.anonymous.post("/api/v1/builds/1/retry", headers=token).status_code == 403


def test_a_finding_of_a_private_build_shows_others_nothing_that_the_job_printed(rig):
    worker = rig.worker()
    # The secret is only a part of the value, so masking the value would not hide it.
    build = rig.submit(source(), {"environment": f"LOGIN=me:{SECRET}"})
    finding = Weighed("results-differ", "x86_64_v3", f"It prints {SECRET}.", "refuse", "user")
    worker.claim(build["jobs"][0]).succeed(
        findings=[finding], warnings=[finding.message]
    ).raise_for_status()
    build = rig.get(build)
    assert not showing_the_secret(rig, [build], None)[1]
    url = build["wheels"][0]["report_url"]
    assert rig.anonymous.get(url).json()["findings"][-1]["code"] == "results-differ"
    assert rig.http.get(url).json()["findings"][-1]["message"] == finding.message
