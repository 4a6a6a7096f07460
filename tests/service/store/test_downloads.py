"""Files come from a folder and from a bucket alike: whole, by range, at our own URLs, and never
damaged.
"""

import os
from contextlib import closing

import httpx2
import pytest

import allwheel
from allwheel._client.connection import Connection
from allwheel_service.store.backend import CHUNK, key_of, put_bytes
from support.damage import DAMAGES, damage
from support.farm_rig import sha256
from support.package_index import PackageIndex

SYMBOLS = os.urandom(3 * CHUNK + 5)
SIZE = len(SYMBOLS)


@pytest.fixture
def url(rig):
    return rig.publish(symbols=SYMBOLS)["symbols_url"]


def test_a_file_comes_from_the_service_itself_and_only_with_a_token_if_private(rig, url):
    reply = rig.anonymous.get(url, follow_redirects=False)
    assert (reply.status_code, reply.content) == (200, SYMBOLS)
    assert reply.headers["Cache-Control"] == "public, max-age=31536000, immutable"
    head = rig.anonymous.head(url)
    assert (head.headers["Content-Length"], head.headers["Accept-Ranges"], head.content) == (
        str(SIZE),
        "bytes",
        b"",
    )
    assert (
        rig.anonymous.get(url, headers={"If-None-Match": reply.headers["ETag"]}).status_code == 304
    )

    rig.configure(private=True)
    assert rig.anonymous.get(url, headers={"Range": "bytes=0-1"}).status_code == 401
    assert rig.http.get(url).headers["Cache-Control"].startswith("private")


def test_ranges(rig, url):
    for asked, start, stop in [
        ("0-0", 0, 1),
        (f"5-{2 * CHUNK}", 5, 2 * CHUNK + 1),
        (f"{CHUNK}-", CHUNK, SIZE),
        ("-7", SIZE - 7, SIZE),
        (f"-{SIZE + 1}", 0, SIZE),
        (f"9-{SIZE * 2}", 9, SIZE),
    ]:
        reply = rig.http.get(
            url, headers={"Range": f"bytes={asked}", "If-Range": f'"{sha256(SYMBOLS)}"'}
        )
        assert (reply.status_code, reply.headers["Content-Range"]) == (
            206,
            f"bytes {start}-{stop - 1}/{SIZE}",
        )
        assert reply.content == SYMBOLS[start:stop]
    for asked in (f"{SIZE}-", "-0"):
        reply = rig.http.get(url, headers={"Range": f"bytes={asked}"})
        assert (reply.status_code, reply.headers["Content-Range"]) == (416, f"bytes */{SIZE}")
    for headers in (
        {"Range": "bytes=0-1,5-6"},
        {"Range": "lines=1"},
        {"Range": "bytes=0-1", "If-Range": '"other"'},
    ):
        reply = rig.http.get(url, headers=headers)
        assert (reply.status_code, reply.content) == (200, SYMBOLS)


def test_a_lost_file_is_refused_although_it_was_served_before(rig, url):
    for how in DAMAGES:
        put_bytes(rig.farm.store.backend, key_of(sha256(SYMBOLS)), SYMBOLS, rig.farm.store.scratch)
        assert rig.http.get(url).content == SYMBOLS
        damage(rig.farm.store, sha256(SYMBOLS), how)
        for reply in (
            rig.http.head(url),
            rig.http.get(url, headers={"Range": "bytes=0-1"}),
            rig.http.get(url),
        ):
            assert (reply.status_code, reply.headers.get("Cache-Control")) == (503, None)
        assert reply.json()["error"]["code"] == (
            "missing_file" if how == "missing" else "damaged_file"
        )
        assert "restore it" in reply.json()["error"]["message"]


@pytest.mark.parametrize("store_url", [""])
def test_the_client_checks_the_hash_itself(rig, tmp_path):
    rig.publish()
    with (
        allwheel.Client(rig.url, "admin") as client,
        pytest.raises(allwheel.InputError, match="wrong SHA-256"),
    ):
        client.download(
            client.wheels("tiny")[0].model_copy(update={"sha256": "0" * 64}), tmp_path / "out"
        )
    assert not list(tmp_path.glob("out/*"))


def test_the_client_does_not_unpack_an_archive_that_a_proxy_calls_gzip_encoded(tmp_path):
    with (
        PackageIndex(tmp_path / "server") as server,
        closing(Connection(server.origin, None)) as connection,
    ):
        server.labels_gzip = True
        archive = server.add_sdist("tiny")
        connection.download(f"/files/{archive.name}", tmp_path / "saved")
    assert (tmp_path / "saved").read_bytes() == archive.read_bytes()


@pytest.mark.parametrize("store_url", [""])
def test_rot_that_leaves_no_trace_breaks_off_the_download_and_is_then_known(rig, url, monkeypatch):
    backend = rig.farm.store.backend
    entry = rig.farm.store.whole(sha256(SYMBOLS))
    damage(rig.farm.store, sha256(SYMBOLS))
    monkeypatch.setattr(backend, "find", lambda _key: entry)
    with pytest.raises(httpx2.RemoteProtocolError):
        rig.http.get(url)
    assert rig.http.get(url).json()["error"]["code"] == "damaged_file"
