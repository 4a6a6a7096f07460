"""An upstream or a webhook that trickles, changes all the time, or changes its password."""

import gc
import time

import pytest
from sqlalchemy import select

from allwheel._errors import InputError
from allwheel._fetch.pages import ProjectPage
from allwheel_service import background, webhook
from allwheel_service.db.models import DeliveryRow
from allwheel_service.index.pages import Body
from allwheel_service.settings import load_service_settings
from support.farm_servers import eventually
from support.package_index import MACHINE
from support.upstream_index import JSON, UpstreamIndex

IN_HEADERS = b"HTTP/1.1 200 OK\r\nX-Slow: "
IN_BODY = b"HTTP/1.1 200 OK\r\nContent-Length: 100000000\r\n\r\n"


@pytest.mark.parametrize(
    ("path", "reply"), [("/simple/", IN_HEADERS), ("/simple/", IN_BODY), ("/files/", IN_BODY)]
)
def test_a_reply_that_trickles_is_given_up(start_farm, upstream, path, reply):
    rig = start_farm(upstream, upstream_timeout_seconds=0.15)
    upstream.release("tiny")
    upstream.trickles[path] = reply
    refusal = rig.http.post("/api/v1/builds/by-name", json={"requirement": "tiny"})
    assert refusal.status_code == 504, refusal.text


def test_a_webhook_that_trickles_is_given_up(start_farm, upstream, monkeypatch):
    monkeypatch.setattr(webhook, "_TIMEOUT_SECONDS", 0.3)
    upstream.trickles["/"] = IN_HEADERS
    rig = start_farm(None, webhook_url=upstream.origin, webhook_secret="s" * 32)
    rig.publish()
    webhook.deliver_due(rig.farm, rig.url, time.time())
    with rig.farm.database.reading() as session:
        assert session.scalars(select(DeliveryRow.attempts)).all() == [1]


def test_one_follows_download_holds_up_no_other_follow(start_farm, upstream, monkeypatch):
    monkeypatch.setattr(background, "_PAUSE_SECONDS", 0.2)
    rig = start_farm(upstream, follow_seconds=0.01)
    rig.worker(arch=MACHINE)
    for name in ("slow", "quick"):
        upstream.release(name)
        rig.http.put(f"/api/v1/follows/{name}").raise_for_status()
    upstream.trickles["/files/slow-2.0"] = IN_BODY
    upstream.release("slow", "2.0")

    def versions(name):
        builds = rig.http.get("/api/v1/builds", params={"project": name}).json()["items"]
        return {build["version"] for build in builds}

    with background.running(rig.farm, rig.url):
        eventually(lambda: upstream.times_asked("/files/slow-2.0.tar.gz"), "the download")
        upstream.release("quick", "2.0")
        eventually(lambda: "2.0" in versions("quick"), "the other follow's build")
        assert "2.0" not in versions("slow")


def test_a_pages_earlier_versions_leave_memory(rig, upstream):
    def kept_after(versions):
        for version in versions:
            upstream.release("changing", str(version))
            rig.http.get("/simple/changing/", headers={"Accept": JSON}).raise_for_status()
        gc.collect()
        return sum(type(each) in (ProjectPage, Body) for each in gc.get_objects())

    few = kept_after(range(2))
    # The thread that fetched the last page may not have ended yet.
    assert kept_after(range(2, 12)) <= few + 2


def test_a_password_that_expires_is_read_again(start_farm, tmp_path):
    file = tmp_path / "password"
    file.write_text("first\n")
    with UpstreamIndex(password="first") as upstream:
        url = upstream.url.replace(":first@", "@")
        rig = start_farm(upstream, upstream_url=url, upstream_password_file=file)
        for name in ("one", "two", "three"):
            upstream.release(name)
        assert rig.http.get("/simple/one/").status_code == 200
        upstream.password = "second"
        assert rig.http.get("/simple/two/").status_code == 502
        file.write_text("second")
        assert rig.http.get("/simple/two/").status_code == 200
        file.unlink()
        assert rig.http.get("/simple/three/").status_code == 502


def test_a_password_file_needs_a_user(upstream):
    with pytest.raises(InputError, match="ALLWHEEL_UPSTREAM_PASSWORD_FILE"):
        load_service_settings(upstream_url=upstream.url, upstream_password_file=__file__)
