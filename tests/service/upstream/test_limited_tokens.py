"""A token that is limited to projects learns nothing of the others, by any route."""

import itertools
import re
import time

import pytest
from fastapi.routing import iter_route_contexts

from allwheel_service.app import create_app
from allwheel_service.dashboard.responses import PageRoute
from allwheel_service.follows.wanted import record_requests
from support.farm_rig import bearer, source
from support.installers import INSTALLERS
from support.upstream_index import UpstreamIndex

FILE_SUFFIXES = ("", ".metadata", ".report.json", ".symbols.tar.gz", ".intoto.jsonl")


def fill(rig, upstream, name):
    """Gives a project a wheel, two unfinished builds, and a follow with a third. Returns ids."""
    upstream.release(name)
    wheel = rig.publish(name, symbols=b"symbols")
    running, queued = (rig.submit(source(name), {"rebuild": True}) for _ in range(2))
    rig.worker().claim(running["jobs"][0]).beat({"text": f"compiling {name}"})
    rig.http.put(f"/api/v1/follows/{name}").raise_for_status()
    ids = [wheel["build_id"], running["id"], queued["id"]]
    files = [wheel["filename"] + suffix for suffix in FILE_SUFFIXES]
    return {"build_id": ids, "job_id": ids[:2], "filename": files, "project": [name]}


def requests_with(values):
    """A request to each route for each of these values. A new kind of parameter needs one here."""
    for route in iter_route_contexts(create_app(None).routes):
        names = re.findall(r"{(\w+)}", route.path_format or "")
        if route.methods and not route.path.startswith(("/internal/", "/docs", "/openapi")):
            for chosen in itertools.product(*(values[name] for name in names)):
                url = route.path_format.format_map(dict(zip(names, chosen, strict=True)))
                for method in sorted(route.methods - {"HEAD"}):
                    yield method, url + "?last=9" * url.endswith("/lines"), route


def first_event(rig, url, headers):
    with rig.anonymous.stream("GET", url, headers=headers | {"Accept": "text/event-stream"}) as got:
        return next((line for line in got.iter_lines() if line.startswith('data: "')), "")


def test_no_route_tells_of_another_project(start_farm, upstream, database_url):
    rig = start_farm(upstream, database_url=database_url, private=True)
    own, other = (fill(rig, upstream, name) for name in ("own", "veiled"))
    upstream.release("veiled-wish")
    rig.http.get("/simple/veiled-wish/").raise_for_status()
    record_requests(rig.farm, time.time())
    group = {"name": "veiled.txt", "key": "k", "build_ids": [*own["build_id"], *other["build_id"]]}
    rig.http.post("/api/v1/groups", json=group).raise_for_status()
    workers = [each["id"] for each in rig.http.get("/api/v1/workers").json()["items"]]
    common = {"group_id": ["1"], "token_id": ["1"], "version": ["1.0"], "worker_id": workers[:1]}
    limited = bearer(rig.new_token("upload", ["own"]))

    for method, url, route in requests_with(other | common):
        reply = rig.anonymous.request(method, url, headers=limited, follow_redirects=False)
        is_of_other = bool(re.search("{(build_id|job_id|filename|project|group_id)}", route.path))
        if route.path.startswith("/simple/{project}"):
            # The upstream's files are open to all.
            assert other["filename"][0] not in reply.text
        elif is_of_other:
            assert reply.status_code in (400, 403, 404), (method, url)
            assert "veiled" in url or "veiled" not in reply.text, (method, url)
        else:
            assert reply.status_code < 500, (method, url)
            assert "veiled" not in reply.text, (method, url)
            if method == "GET" and isinstance(route.original_route, PageRoute) and reply.is_success:
                assert "veiled" not in first_event(rig, url, limited), url

    for method, url, route in requests_with(own | common):
        if method == "GET" and not re.search("tokens|group_id|sign-in", route.path):
            reply = rig.anonymous.get(url, headers=limited)
            assert reply.status_code == rig.http.get(url).status_code, url
            assert "veiled" not in reply.text, url

    def read(path):
        return rig.anonymous.get(path, headers=limited)

    assert [each["project"] for each in read("/api/v1/builds").json()["items"]] == ["own"] * 4
    assert all(f'builds/{each}"' in read("/").text for each in own["build_id"])
    assert 'allwheel_builds{state="running"} 1.0' in read("/metrics").text
    assert sum(each["queued"] for each in read("/api/v1/queues").json()["items"]) == 2
    busy = [each for each in read("/api/v1/workers").json()["items"] if each["state"] == "busy"]
    assert {each["build_id"] for each in busy} == {own["build_id"][1], None}


def test_jobs_that_wait_for_the_first_worker_are_counted_only_if_visible(rig):
    rig.configure(private=True)
    rig.http.put("/api/v1/names/other", json={"private": True}).raise_for_status()
    rig.submit(source("other"))
    metrics = rig.anonymous.get("/metrics", headers=bearer(rig.new_token("read", ["own"]))).text
    assert 'level="none"' not in metrics
    assert "allwheel_oldest_queued_seconds 0.0" in metrics


@pytest.mark.parametrize("installer", INSTALLERS)
def test_it_installs_its_project_with_the_upstreams_dependencies(rig, upstream, install, installer):
    upstream.release("library")
    rig.publish("library", platform="manylinux_2_28")
    needs = "Metadata-Version: 2.1\nName: own\nVersion: 1.0\nRequires-Dist: library\n"
    rig.publish("own", platform="manylinux_2_28", metadata=needs)
    rig.configure(private=True)
    url = rig.url.replace("//", f"//__token__:{rig.new_token('read', ['own'])}@")
    assert install(installer, url, "own") == {"farm own-1.0", "upstream library-1.0"}


def test_the_index_refuses_a_private_name_and_an_upstream_with_credentials(start_farm, upstream):
    rig = start_farm(upstream, private=True)
    rig.publish("private")
    upstream.release("private")
    limited = bearer(rig.new_token("read", ["own"]))

    def statuses(*paths):
        return [rig.anonymous.get(path, headers=limited).status_code for path in paths]

    assert statuses("/simple/private/", "/simple/absent/") == [403, 404]
    rig = start_farm(None, private=True)
    assert statuses("/simple/private/", "/simple/absent/") == [403, 404]
    with UpstreamIndex(password="secret") as closed:
        closed.release("own")
        closed.release("paid")
        rig = start_farm(closed, private=True)
        for name, status in (("own", 200), ("paid", 403)):
            file = f"/files/upstream/{name}/{name}-1.0.tar.gz"
            assert statuses(f"/simple/{name}/", file) == [status, status]


def test_on_a_public_farm_it_reads_what_anyone_can(rig):
    wheel = rig.publish("other")
    assert rig.anonymous.get(
        wheel["url"], headers=bearer(rig.new_token("read", ["own"]))
    ).is_success
