"""What a project's page carries over from the upstream, and what it is when the upstream fails."""

import json
import os
import re
import time

import pytest

from allwheel._errors import InputError
from allwheel_service.settings import load_service_settings
from allwheel_service.store import DAY
from support.farm_servers import eventually
from support.upstream_index import JSON, UpstreamIndex


def page(rig, name="tiny"):
    return rig.http.get(f"/simple/{name}/", headers={"Accept": JSON})


def files(rig, name="tiny"):
    return {file["filename"]: file for file in page(rig, name).raise_for_status().json()["files"]}


@pytest.mark.parametrize("speaks_json", [True, False])
def test_yanks_python_versions_and_metadata_carry_over(rig, upstream, speaks_json):
    upstream.speaks_json = speaks_json
    reason = '"><script>alert(1)</script>'
    theirs = [
        *upstream.release("tiny", requires_python=">=3.10"),
        *upstream.release("tiny", "2.0", yanked=reason),
    ]
    theirs.append(upstream.add_sdist("tiny", "3.0", yanked=True))
    upstream.add_sdist("tiny", "4.0")["url"] = "javascript:alert(1)//tiny-4.0.tar.gz"
    wheel = rig.publish()

    listed = files(rig)
    for file in theirs:
        expected = {"yanked": False, **file, "url": f"{upstream.origin}/files/{file['filename']}"}
        assert listed[file["filename"]] == {
            key: each for key, each in expected.items() if speaks_json or key != "size"
        }
    assert listed[wheel["filename"]]["requires-python"] == ">=3.10"
    assert page(rig).json()["versions"] == ["1.0", "2.0", "3.0"]
    assert page(rig).json()["meta"] == {"api-version": "1.1" if speaks_json else "1.0"}
    html = rig.http.get("/simple/tiny/").text
    assert (html.count("data-yanked"), html.count("data-core-metadata"), "<script>" in html) == (
        4,
        5,
        False,
    )


def test_our_wheel_is_yanked_with_its_release(rig, upstream):
    release = upstream.release("tiny")
    ours = rig.publish()["filename"]
    for file in release:
        file["yanked"] = "corrupts data"
    assert files(rig)[ours]["yanked"] == "The upstream has yanked this release: corrupts data"
    for file in release:
        file["yanked"] = False
    assert files(rig)[ours]["yanked"] is False


def test_an_abi3_wheel_is_outranked_by_one_for_a_later_python(rig, upstream):
    upstream.add_sdist("tiny")
    for tag in (
        "cp39-abi3-manylinux2014",
        "cp310-cp310-manylinux_2_34",
        "cp314-cp314-manylinux2014",
    ):
        upstream.add_wheel("tiny", tag=f"{tag}_x86_64")
    rig.publish(tags="cp311-abi3", platform="manylinux_2_28")
    assert re.findall(r"(\S+) outranks", rig.http.get("/simple/tiny/").text) == [
        "tiny-1.0-cp314-cp314-manylinux2014_x86_64.whl"
    ]


def test_a_page_is_cached_and_then_revalidated(start_farm, upstream):
    upstream.release("tiny")
    rig = start_farm(upstream, upstream_cache_seconds=3600)
    assert files(rig) == files(rig)
    assert [page(rig, "absent").status_code for _ in range(2)] == [404, 404]
    assert len(upstream.requests) == 2
    assert len(files(start_farm(upstream))) == 3
    assert upstream.requests[-1][1]["If-None-Match"]


FAILURES = {
    "500": (500, {}, b""),
    "403": (403, {}, b""),
    "401": (401, {}, b""),
    "429": (429, {}, b""),
    "a sign-in page": (200, {"Content-Type": "text/html"}, b'<a href="/login">Sign in</a>'),
    "broken JSON": (200, {"Content-Type": JSON}, b'{"files": ['),
    "cut short": (200, {"Content-Type": JSON, "Content-Length": "999"}, b'{"files": []}'),
    "a loop": (302, {"Location": "/simple/tiny/"}, b""),
}


def test_a_failure_gives_the_last_copy_or_an_error_and_never_no_such_project(rig, upstream):
    upstream.release("tiny")
    before = files(rig)
    assert page(rig, "absent").status_code == 404
    for name, reply in FAILURES.items():
        upstream.replies["/"] = reply
        assert files(rig) == before, name
        for project in ("absent", "never-asked"):
            refused = page(rig, project)
            assert (refused.status_code, refused.json()["error"]["code"]) == (
                502,
                "upstream_failed",
            ), name
    assert "allwheel_upstream_up 0" in rig.http.get("/metrics").text
    upstream.replies.clear()
    upstream.release("tiny", "2.0")
    assert len(files(rig)) == 6


def test_the_last_copy_outlives_a_restart_until_it_expires(start_farm):
    with UpstreamIndex() as upstream:
        upstream.release("tiny")
        rig = start_farm(upstream)
        rig.publish()
        rig.publish("own")
        before = files(rig)
    rig = start_farm(upstream)
    assert files(rig) == before
    assert files(rig, "own")
    rig.scheduler.tidy(time.time() + 31 * DAY)
    # Our wheel alone would hide the upstream's other releases.
    assert "does not answer" in page(start_farm(upstream)).json()["error"]["message"]


@pytest.mark.parametrize("limit", ["_MOST_COPIES", "_MOST_BYTES"])
def test_only_so_many_copies_are_kept(start_farm, upstream, tmp_path, monkeypatch, limit):
    rig = start_farm(upstream)
    for name in ("old", "new"):
        for copy in tmp_path.glob("data/upstream/*"):
            os.utime(copy, (time.time() - 60,) * 2)
        upstream.release(name)
        files(rig, name)
    largest = max(copy.stat().st_size for copy in tmp_path.glob("data/upstream/*"))
    room = 1 if limit == "_MOST_COPIES" else largest
    monkeypatch.setattr(f"allwheel_service.upstream.cache.{limit}", room)
    rig.scheduler.tidy(time.time())
    upstream.replies["/"] = (500, {}, b"")
    rig = start_farm(upstream)
    assert [page(rig, name).status_code for name in ("old", "new")] == [502, 200]


def test_an_upstream_that_hangs_gives_the_last_copy_or_a_timeout(start_farm, upstream):
    upstream.release("tiny")
    before = files(start_farm(upstream))
    upstream.answering.clear()
    rig = start_farm(upstream, upstream_timeout_seconds=0.2)
    assert files(rig) == before
    assert page(rig, "never-asked").status_code == 504


def test_a_slow_answer_is_not_waited_for_and_is_used_once_it_comes(
    start_farm, upstream, monkeypatch
):
    upstream.release("tiny")
    before = files(start_farm(upstream))
    monkeypatch.setattr("allwheel_service.upstream.cache._PATIENCE", 0)
    upstream.release("tiny", "2.0")
    upstream.answering.clear()
    rig = start_farm(upstream, upstream_cache_seconds=3600)
    assert files(rig) == files(rig) == before
    upstream.answering.set()
    eventually(lambda: len(files(rig)) == 6, "the new page")
    assert upstream.times_asked("/simple/tiny/") == 2


def test_a_page_is_never_taken_from_another_site_and_a_name_cannot_be_a_path(rig, upstream):
    with UpstreamIndex() as other:
        upstream.replies["/simple/moved/"] = (302, {"Location": f"{other.url}moved/"}, b"")
        assert "another site" in page(rig, "moved").json()["error"]["message"]
        assert not other.requests
    for name in ("a%3Fb", "%2E%2E%2Fx", "a%20b", "a" * 300):
        assert page(rig, name).status_code == 404
    assert len(upstream.requests) == 1


def test_credentials_go_to_the_upstreams_origin_alone(start_farm):
    with UpstreamIndex(password="secret") as upstream, UpstreamIndex() as store:
        rig = start_farm(upstream, private=True)
        own, linked, redirected = upstream.release("tiny")
        store.contents = upstream.contents
        linked["url"] = f"{store.origin}/files/{linked['filename']}"
        path = f"/files/{redirected['filename']}"
        upstream.replies[path] = (
            302,
            {"Location": f"{store.origin}{path}", "Set-Cookie": "session=secret"},
            b"",
        )

        assert "secret" not in page(rig).text
        for name, file in files(rig).items():
            assert file["url"] == f"../../files/upstream/tiny/{name}"
            assert rig.http.get(f"/files/upstream/tiny/{name}").content == upstream.contents[name]
        assert [(headers["Authorization"], headers["Cookie"]) for _, headers in store.requests] == [
            (None, None)
        ] * 2

        url = f"/files/upstream/tiny/{own['filename']}"
        part = rig.http.get(url, headers={"Range": "bytes=2-5"})
        assert (part.status_code, part.content) == (206, upstream.contents[own["filename"]][2:6])
        assert rig.http.head(url).headers["Content-Length"] == str(own["size"])
        assert (
            b"Name: tiny"
            in rig.http.get(f"/files/upstream/tiny/{linked['filename']}.metadata").content
        )
        assert rig.anonymous.get(url).status_code == 401
        upstream.contents["signed-anew"] = upstream.contents.pop(own["filename"])
        own["url"] = "/files/signed-anew"
        assert rig.http.get(url).content == upstream.contents["signed-anew"]
        upstream.contents["unlisted.whl"] = b"data"
        assert rig.http.get("/files/upstream/tiny/unlisted.whl").status_code == 404
        upstream.replies["/files/"] = (500, {}, b"")
        assert rig.http.get(url).status_code == 502


def test_a_token_in_the_upstreams_path_shows_in_no_link(start_farm, upstream):
    own, elsewhere, _ = upstream.release("tiny")
    content, own["url"] = upstream.contents[own["filename"]], f"../../{own['filename']}"
    elsewhere["url"] = f"{upstream.origin}/files/{elsewhere['filename']}"
    listed = json.dumps({"files": [own, elsewhere]}).encode()
    upstream.replies["/hunter2/simple/tiny/"] = (200, {"Content-Type": JSON}, listed)
    upstream.replies[f"/hunter2/{own['filename']}"] = (200, {}, content)
    rig = start_farm(upstream, upstream_url=f"{upstream.origin}/hunter2/simple/")

    for path in ("/simple/tiny/", "/follows", "/projects/tiny"):
        assert "hunter2" not in rig.http.get(path).text
    links = {name: file["url"] for name, file in files(rig).items()}
    assert links == {
        own["filename"]: f"../../files/upstream/tiny/{own['filename']}",
        elsewhere["filename"]: elsewhere["url"],
    }
    assert rig.http.get(f"/files/upstream/tiny/{own['filename']}").content == content
    assert rig.http.get(f"/files/upstream/tiny/{elsewhere['filename']}").status_code == 404


def test_an_upstream_with_credentials_makes_the_farm_private(monkeypatch):
    monkeypatch.setenv("ALLWHEEL_UPSTREAM_URL", "https://user:hunter2@index.example.org/simple/")
    assert load_service_settings().private


@pytest.mark.parametrize(
    ("url", "complaint"),
    [
        ("https://user:hunter2@index.example.org/simple/", "ALLWHEEL_PRIVATE=1"),
        ("https://user:hunter2#x@index.example.org/simple/", "%-encoded"),
        ("index.example.org/simple/hunter2", "https://"),
        ("https://index.example.org/simple/?token=hunter2", "query"),
    ],
)
def test_a_wrong_upstream_url_stops_the_service_without_showing_it(monkeypatch, url, complaint):
    monkeypatch.setenv("ALLWHEEL_UPSTREAM_URL", url)
    monkeypatch.setenv("ALLWHEEL_PRIVATE", "0")
    with pytest.raises(InputError, match=complaint) as raised:
        load_service_settings()
    assert "hunter2" not in str(raised.value)
