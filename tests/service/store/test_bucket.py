"""What is particular to a store on S3, against a real server."""

import os
import time
from contextlib import closing

import pytest
from boto3.s3.transfer import TransferConfig

from allwheel._errors import InputError
from allwheel_service.store import DAY, StoreUnavailableError
from allwheel_service.store.backend import key_of
from allwheel_service.store.places import bucket_at
from support.farm_rig import Rig, sha256, source
from support.farm_servers import eventually
from support.object_store import BUCKET
from support.upstream_index import UpstreamIndex

pytestmark = pytest.mark.slow


@pytest.fixture
def store_url(bucket_url, monkeypatch):
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    return bucket_url


def test_a_second_service_with_an_empty_disk_has_everything(tmp_path, store_url):
    def service(name):
        shared = {"store_url": store_url, "database_url": f"sqlite:///{tmp_path}/shared.db"}
        return closing(
            Rig(tmp_path / name, **shared, upstream_url=upstream.url, upstream_timeout_seconds=400)
        )

    with UpstreamIndex() as upstream, service("first") as first:
        upstream.release("theirs")
        page = first.http.get("/simple/theirs/").raise_for_status().text
        wheel = first.publish()
        failed = first.submit(source("failed"))
        first.worker().claim(failed["jobs"][0]).fail("the cause")
    assert [path for path in (tmp_path / "first").rglob("*") if path.is_file()] == []

    with service("second") as second:
        assert sha256(second.http.get(wheel["url"]).content) == wheel["sha256"]
        assert second.http.get(wheel["report_url"]).json()["wheel"]["sha256"] == wheel["sha256"]
        assert second.http.get("/simple/theirs/").text == page
        assert "the cause" in second.http.get(f"/api/v1/builds/{failed['id']}/log").text
        second.http.put("/api/v1/names/failed", json={"private": True}).raise_for_status()
        assert second.http.post(f"/api/v1/builds/{failed['id']}/retry").json()["state"] == "queued"


def test_a_file_in_several_parts_comes_back_whole(rig, object_store, store_url, monkeypatch):
    smallest_part = 5 * 2**20
    parts = TransferConfig(smallest_part, multipart_chunksize=smallest_part, use_threads=False)
    monkeypatch.setattr("allwheel_service.store.bucket._TRANSFER", parts)
    content = os.urandom(smallest_part + 1000)
    url = rig.publish(symbols=content)["symbols_url"]
    key = f"{store_url.rpartition('/')[2]}/{key_of(sha256(content))}"
    assert object_store.client.head_object(Bucket=BUCKET, Key=key)["ETag"].endswith('-2"')
    assert rig.http.get(url).content == content
    assert rig.http.get(url, headers={"Range": "bytes=-2000"}).content == content[-2000:]


def test_files_expire_and_another_prefix_is_left_alone(store_url, tmp_path):
    with closing(Rig(tmp_path / "other", store_url=f"{store_url}-other")) as other:
        other.submit()
    with closing(Rig(tmp_path / "data", store_url=store_url)) as rig:
        wheel = rig.publish()
        rig.scheduler.tidy(time.time() + 31 * DAY)
        assert (rig.farm.store.has(sha256(source())), rig.farm.store.has(wheel["sha256"])) == (
            False,
            True,
        )
    assert other.farm.store.has(sha256(source()))


def test_a_wrong_setting_stops_the_start_with_its_cause(tmp_path, store_url, monkeypatch):
    def refusal(url):
        with (
            closing(Rig(tmp_path / "data", store_url=url)) as rig,
            pytest.raises(InputError) as caught,
        ):
            rig.farm.store.prepare()
        return str(caught.value)

    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "hush")
    message = refusal(store_url)
    assert "SignatureDoesNotMatch" in message
    assert "hush" not in message
    for url in ("https://wheels/farm", "s3://key:hush@wheels/farm", "s3://wheels/../farm", "s3://"):
        with pytest.raises(InputError, match="s3://BUCKET/PREFIX") as caught:
            bucket_at(url)
        assert "hush" not in str(caught.value)


def test_an_absent_bucket_is_not_taken_for_missing_files(tmp_path, store_url):
    with closing(Rig(tmp_path / "data", store_url="s3://absent/farm")) as rig:
        with pytest.raises(InputError, match="NoSuchBucket"):
            rig.farm.store.prepare()
        with pytest.raises(StoreUnavailableError):
            rig.farm.store.has(sha256(b""))


def test_an_outage_fails_no_build_and_loses_nothing(rig, object_store):
    wheel = rig.publish()
    build = rig.submit(source("waiting"))
    lease = rig.worker().claim(build["jobs"][0])
    outcome = {"success": {"report": lease.upload(b"{}"), "wheel": None}}
    object_store.stop()
    try:
        for reply in (
            rig.http.get(wheel["url"]),
            rig.upload(source("new")),
            lease.post("outcome", json=outcome),
        ):
            assert (reply.status_code, reply.json()["error"]["code"]) == (503, "store_unavailable")
            assert object_store.endpoint not in reply.text
        assert lease.beat().status_code == 204
        assert (
            rig.http.get("/simple/tiny/").status_code
            == rig.http.get("/api/v1/builds").status_code
            == 200
        )
        rig.farm.store.prepare()
        rig.scheduler.tidy(time.time())
        assert "allwheel_store_up 0" in rig.http.get("/metrics").text
    finally:
        object_store.start()
    eventually(lambda: rig.http.get(wheel["url"]).is_success, "the store")
    lease.succeed()
    assert rig.get(build)["state"] == "succeeded"
    assert len(rig.http.get("/api/v1/builds").json()["items"]) == 2
