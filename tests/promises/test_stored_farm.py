"""Today's service opens the farm that aebc4de stored, and answers as that release did."""

import hashlib
import json

import pytest

import allwheel
from promises.stored import (
    FAILED,
    FINISHED,
    INTERRUPTED,
    QUEUED,
    Backup,
    cut_to,
    stored_farm,
    stored_file,
)
from promises.surface import RELEASED, broken, route_facts

pytestmark = pytest.mark.slow

JSON_INDEX = {"Accept": "application/vnd.pypi.simple.v1+json"}


@pytest.fixture(
    scope="module",
    params=["sqlite", "postgresql", pytest.param("sqlite, moved to S3", marks=pytest.mark.full)],
)
def farm(request, tmp_path_factory):
    database, _, is_moved = request.param.partition(",")
    # With so long a lease, the interrupted build stays as it was.
    settings = {"lease_seconds": 3600}
    with pytest.MonkeyPatch.context() as patch:
        if is_moved:
            settings["store_url"] = request.getfixturevalue("object_store").new_url_for(patch)
        backup = Backup.of_aebc4de(database)
        with stored_farm(tmp_path_factory.mktemp("farm"), backup, **settings) as farm:
            yield farm


@pytest.fixture
def wheel(farm):
    return farm.recorded(FINISHED)["wheels"][0]


def get(farm, path, **arguments):
    return farm.http.get(path, **arguments).raise_for_status()


def upload(farm, build_id, options, token):
    build = farm.recorded(build_id)
    source = (build["source_filename"], stored_file(build["source_sha256"]).read_bytes())
    form = {"files": {"source": source}, "data": {"options": json.dumps(options)}}
    return farm.http.post("/api/v1/builds", headers={"Authorization": f"Bearer {token}"}, **form)


def test_routes_parameters_and_reply_fields(farm):
    assert broken("routes", route_facts(get(farm, "/openapi.json").json())) == []


def test_builds_jobs_events_tokens_workers_and_the_index_read_as_they_did(farm):
    assert len(farm.replies) == 13
    for path, recorded in farm.replies.items():
        reply = get(farm, path, headers=JSON_INDEX if path.startswith("/simple") else {}).json()
        assert cut_to(recorded, reply) == recorded, path


def test_the_client_reads_the_builds_and_their_logs(farm):
    states = {build.id: build.state for build in farm.client.builds()}
    expected = {FINISHED: "succeeded", FAILED: "failed", INTERRUPTED: "running", QUEUED: "queued"}
    assert states.items() >= expected.items()
    (job,) = farm.client.build(FAILED).jobs
    events = list(farm.client.events(job.id))
    assert [event.id for event in events] == list(range(1, job.last_event_id + 1))
    log = get(farm, f"/api/v1/builds/{FAILED}/log").text
    assert "this project does not compile" in log
    assert [event.text for event in events if event.text not in log] == []


def test_the_wheel_downloads_with_its_report_and_symbols(farm, wheel, tmp_path):
    path = farm.client.download(farm.client.wheels("finished")[0], tmp_path)
    assert path.name == wheel["filename"]
    assert hashlib.sha256(path.read_bytes()).hexdigest() == wheel["sha256"]
    text = (tmp_path / f"{path.name}.report.json").read_bytes()
    assert text == stored_file(hashlib.sha256(text).hexdigest()).read_bytes()
    report = json.loads(text)
    assert report["wheel"]["sha256"] == wheel["sha256"]
    assert (
        get(farm, f"/api/v1/jobs/{farm.recorded(FINISHED)['jobs'][0]['id']}/report").json()
        == report
    )
    symbols = report["symbols"]
    assert (tmp_path / symbols["filename"]).read_bytes() == stored_file(
        symbols["sha256"]
    ).read_bytes()


def test_the_stored_wheel_is_judged_from_its_report(farm):
    build = farm.client.build(FINISHED)
    assert (build.wheels[0].verdict, build.summary.partition(":")[0]) == ("fit", "Fit to use")


def test_doctor_finds_the_store_whole(farm):
    result = farm.cli("doctor", "--store", "--data", farm.data)
    assert (result.returncode, result.stdout.split()[:2]) == (0, ["store", "ok"]), (
        result.stdout + result.stderr
    )


def test_the_index_links_the_wheel_and_its_metadata(farm, wheel):
    assert 'href="finished/"' in get(farm, "/simple/").text
    assert (
        f"/files/{wheel['filename']}#sha256={wheel['sha256']}"
        in get(farm, "/simple/finished/").text
    )
    (listed,) = farm.replies["/simple/finished/"]["files"]
    metadata = get(farm, f"/files/{wheel['filename']}.metadata").content
    assert hashlib.sha256(metadata).hexdigest() == listed["core-metadata"]["sha256"]
    for path in ("/simple/", "/simple/finished/", f"/files/{wheel['filename']}"):
        assert farm.http.head(path).status_code == 200, path


@pytest.mark.parametrize(
    ("path", "target"), [("/simple", "/simple/"), ("/simple/Finished", "/simple/finished/")]
)
def test_the_index_redirects_other_spellings(farm, path, target):
    assert get(farm, path, follow_redirects=True).url.path == target


def test_the_dashboard_shows_it_all(farm, wheel):
    pages = {
        "/": ["finished", "interrupted"],
        # The emulated CPU comes from the stored report.
        f"/builds/{FINISHED}": [wheel["filename"], "x86_64_v3", "Haswell"],
        f"/builds/{FAILED}": ["this project does not compile"],
        f"/builds/{INTERRUPTED}": ["interrupted"],
        f"/builds/{QUEUED}": ["x86_64_v3"],
        "/projects": ["finished"],
        "/projects/finished": [wheel["filename"]],
        "/workers": [farm.replies["/api/v1/workers"]["items"][0]["cpu"]],
    }
    for path, expected in pages.items():
        page = get(farm, path).text
        assert [text for text in expected if text not in page] == [], path


@pytest.mark.parametrize("build_id", [FINISHED, INTERRUPTED, QUEUED])
def test_the_same_upload_with_the_old_token_finds_the_old_build(farm, build_id):
    reply = upload(farm, build_id, farm.recorded(build_id)["options"], farm.old_tokens["upload"])
    assert (reply.status_code, reply.json().get("id")) == (202, build_id), reply.text


def test_the_revoked_token_stays_revoked(farm):
    reply = upload(farm, FINISHED, {}, farm.old_tokens["revoked"])
    assert (reply.status_code, reply.json()["error"]["code"]) == (401, "bad_token")


def test_a_retry_of_the_failed_build_gets_a_new_number(farm):
    with allwheel.Client(farm.url, farm.old_tokens["upload"]) as client:
        build = client.retry(FAILED)
    assert int(build.id) > int(QUEUED)
    assert (build.retry_of, build.options) == (FAILED, farm.recorded(FAILED)["options"])


def test_every_option_is_still_taken_in_its_shape(farm):
    options = json.loads((RELEASED / "options.json").read_text())
    reply = upload(farm, QUEUED, options, farm.token)
    assert reply.status_code == 202, reply.text
    assert reply.json()["options"] == options


@pytest.mark.parametrize("path", ["/legacy", "/legacy/"])
def test_uploads_as_to_pypi(farm, path):
    source = stored_file(farm.recorded(QUEUED)["source_sha256"]).read_bytes()
    form = {
        "data": {":action": "file_upload", "filetype": "sdist"},
        "files": {"content": ("sdist.tar.gz", source)},
    }
    reply = farm.http.post(path, auth=("__token__", farm.old_tokens["upload"]), **form)
    assert reply.status_code == 200, reply.text
    assert "sdist.tar.gz" in [
        build.source_filename for build in farm.client.builds(project="queued")
    ]


@pytest.mark.parametrize(
    ("arguments", "status"), [(["status", FINISHED], 0), (["status", "999"], 2)]
)
def test_the_command_exits_with_its_documented_status(farm, arguments, status):
    result = farm.cli(*arguments)
    assert result.returncode == status, result.stderr
