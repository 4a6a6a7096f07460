"""A lost or damaged file never counts as a success, and takes no page down with it."""

from contextlib import closing

import pytest

from allwheel._api.workers import LEASE_HEADER
from allwheel._cpu.levels import levels_of
from allwheel_service.db.models import BuildRow
from support.damage import DAMAGES, damage
from support.farm_rig import Rig, sha256, source


@pytest.fixture
def store_url():
    return ""


def finished(rig, worker, options=None):
    build = rig.submit(options=options)
    worker.claim(build["jobs"][0]).succeed(symbols=b"symbols")
    return rig.get(build)


def results_of(rig, build):
    with rig.farm.database.reading() as session:
        return session.get_one(BuildRow, int(build["id"])).result_files


def test_the_same_upload_builds_again_if_any_file_of_the_earlier_build_is_lost(rig):
    worker = rig.worker()
    for part, how in enumerate([*DAMAGES, "missing"]):
        build = finished(rig, worker)
        assert rig.submit()["id"] == build["id"]
        damage(rig.farm.store, results_of(rig, build)[part], how)
        again = rig.submit()
        assert (again["state"], again["id"]) == ("queued", str(int(build["id"]) + 1))


def test_the_same_upload_builds_again_after_a_yank(rig):
    build = finished(rig, rig.worker())
    rig.http.put(f"/api/v1/wheels/{build['wheels'][0]['filename']}/yank").raise_for_status()
    again = rig.submit()
    assert (again["state"], rig.submit()["id"]) == ("queued", again["id"])


def test_the_same_upload_builds_again_for_a_level_that_a_new_worker_runs(rig):
    old = rig.worker(top=2)
    named = {"levels": [levels_of("x86_64")[0].name]}
    build, chosen = finished(rig, old), finished(rig, old, named)
    new = rig.worker()
    assert rig.submit(options=named)["id"] == chosen["id"]
    better = finished(rig, new)
    assert better["id"] != build["id"]
    rig.http.post(f"/api/v1/workers/{new.id}/retire").raise_for_status()
    assert rig.submit()["id"] == better["id"]


@pytest.mark.parametrize("how", ["missing", "cut short"])
def test_pages_outlive_a_lost_report_and_metadata(rig, how):
    build = finished(rig, rig.worker())
    for each in results_of(rig, build):
        damage(rig.farm.store, each, how)
    (wheel,) = build["wheels"]
    # The service has read none of them yet.
    with closing(Rig(rig.farm.settings.data_dir)) as again:
        for path in (
            "/",
            "/builds/1",
            "/projects",
            "/projects/tiny",
            "/simple/tiny/",
            "/api/v1/builds/1",
        ):
            assert again.http.get(path).status_code == 200, path
        for url in (wheel["report_url"], f"{wheel['url']}.metadata", "/api/v1/jobs/1/report"):
            assert "restore it" in again.http.get(url).json()["error"]["message"]


def test_a_result_that_the_store_lost_is_built_again(rig, monkeypatch):
    worker = rig.worker()
    build = rig.submit()
    lease = worker.claim(build["jobs"][0])
    upload = lease.upload

    def upload_and_lose(data):
        damage(rig.farm.store, upload(data), "cut short")
        return sha256(data)

    monkeypatch.setattr(lease, "upload", upload_and_lose)
    lease.succeed()
    assert rig.get(build)["state"] == "queued"
    worker.claim(build["jobs"][0]).succeed()
    assert rig.get(build)["state"] == "succeeded"


def test_a_build_is_not_published_with_an_earlier_jobs_wheel_lost(rig):
    worker = rig.worker()
    build = rig.submit(options={"python": ["3.11", "3.12"]})
    worker.claim(build["jobs"][0]).succeed()
    damage(rig.farm.store, results_of(rig, build)[0], "missing")
    worker.claim(build["jobs"][1]).succeed()
    assert "lost or damaged" in rig.get(build)["failure"]["cause"]
    assert rig.http.get("/simple/tiny/").status_code == 404


def test_a_damaged_source_is_not_handed_out_and_the_same_upload_mends_it(rig):
    worker = rig.worker()
    lease = worker.claim(rig.submit()["jobs"][0])
    damage(rig.farm.store, sha256(source()))
    fetch = {
        "url": f"/internal/jobs/1/files/{sha256(source())}",
        "headers": {LEASE_HEADER: lease.secret},
    }
    assert rig.http.get(**fetch).status_code == 410
    rig.submit()
    assert rig.http.get(**fetch).content == source()
