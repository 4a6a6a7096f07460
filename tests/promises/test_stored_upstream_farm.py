"""Today's service opens the farm that cd75ddd stored, with its upstream, follows and names."""

import json
import os
from hashlib import sha256

import pytest

from promises.stored import Backup, cut_to, stored_farm
from support.upstream_index import JSON, UpstreamIndex

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def backup(request):
    return Backup.of_cd75ddd(request.param)


@pytest.fixture(scope="module")
def farm(backup, tmp_path_factory):
    page = json.loads(backup.recorded.read_text())["replies"]["/simple/followed/"]
    with UpstreamIndex() as upstream:
        upstream.release("asked")
        for file in page["files"]:
            if not file["url"].startswith("../"):
                content = backup.file(file["hashes"]["sha256"]).read_bytes()
                upstream.add("followed", file["filename"], content)
        folder = tmp_path_factory.mktemp("farm")
        with stored_farm(folder, backup, upstream_url=upstream.url) as farm:
            yield farm


def test_builds_groups_names_yanks_and_tokens_read_as_they_did(farm):
    paths = farm.replies.keys() - {"/api/v1/follows", "/simple/followed/"}
    assert len(paths) == 14
    for path in paths:
        reply = farm.http.get(path, headers={"Accept": JSON}).raise_for_status().json()
        assert cut_to(farm.replies[path], reply) == farm.replies[path], path


def test_the_follow_goes_on_with_its_options(farm):
    (recorded,) = farm.replies["/api/v1/follows"]["items"]
    (follow,) = farm.http.get("/api/v1/follows").json()["items"]
    assert cut_to(recorded, follow) == recorded | {"checked_at": follow["checked_at"]}


def test_every_wheel_downloads_with_its_report_and_has_a_verdict(farm, tmp_path):
    wheels = [*farm.client.wheels("followed"), *farm.client.wheels("own")]
    for wheel in wheels:
        path = farm.client.download(wheel, tmp_path)
        report = json.loads(path.with_name(f"{path.name}.report.json").read_text())
        assert sha256(path.read_bytes()).hexdigest() == wheel.sha256 == report["wheel"]["sha256"]
    verdicts = {wheel.build_id: wheel.verdict for wheel in wheels}
    assert verdicts == {"1": "fit", "2": "held", "3": "held"}


def test_the_dashboard_shows_it(farm):
    for path in ("/builds/1", "/groups/1", "/follows", "/projects/followed"):
        assert "followed" in farm.http.get(path).raise_for_status().text
    assert "a wrong constant" in farm.http.get("/projects/own").text


def test_the_environment_stays_secret(farm):
    assert "not-for-readers" in farm.http.get("/api/v1/builds/2").text
    anonymous = farm.http.get("/api/v1/builds/2", headers={"Authorization": ""})
    assert "not-for-readers" not in anonymous.raise_for_status().text


@pytest.mark.full
def test_the_store_is_whole_and_moves_to_a_bucket(farm, bucket_url):
    farm.environment |= {key: value for key, value in os.environ.items() if "AWS" in key}
    farm.cli("store", "copy", farm.data / "store", bucket_url).check_returncode()
    for settings in ({}, {"store_url": bucket_url}):
        result = farm.cli("doctor", "--store", "--data", farm.data, **settings)
        assert result.returncode == 0, result.stdout + result.stderr
