"""What a farm shows and runs by default, on one's own machine and where others can reach it."""

import ipaddress
import os
from contextlib import closing
from http.client import HTTPConnection

import httpx2
import pytest

from allwheel_service import server
from support.farm import LiveFarm
from support.farm_projects import quick_project
from support.farm_rig import PlayedWorker, Rig, source
from support.package_index import PackageIndex

LOCAL = [{}, {"Host": "localhost:8000"}, {"Host": "[::1]:8000"}]
EXPOSED = [
    {"Host": "wheels.example.org"},
    {"Host": "127.0.0.1.example.org"},
    {"Host": "[::1"},
    {"X-Forwarded-For": "127.0.0.1"},
    {"X-Forwarded-Proto": "https"},
    {"X-Real-IP": "192.0.2.1"},
    {"Forwarded": "for=192.0.2.1"},
    {"Via": "1.1 proxy"},
]


@pytest.fixture
def rig(tmp_path):
    with closing(Rig(tmp_path / "data", allow_host_runner=None)) as rig:
        yield rig


def host_worker(rig, headers):
    with httpx2.Client(
        base_url=rig.url, headers={**rig.http.headers, **headers}, trust_env=False
    ) as http:
        return PlayedWorker(http, ["x86_64_v1"], "x86_64", runner="host").registration.status_code


def test_a_request_through_a_proxy_finds_a_private_farm_that_refuses_host_workers(rig):
    file = f"/files/{rig.publish()['filename']}"

    def statuses(headers):
        paths = (
            "/simple/",
            "/simple/tiny/",
            file,
            "/api/v1/builds",
            "/api/v1/builds/1/log",
            "/metrics",
            "/builds/1",
        )
        return {
            rig.anonymous.get(path, headers=headers, follow_redirects=False).status_code
            for path in paths
        }

    for headers in LOCAL:
        assert (statuses(headers), host_worker(rig, headers)) == ({200}, 200), headers
    for headers in EXPOSED:
        assert (statuses(headers), host_worker(rig, headers)) == ({401, 303}, 403), headers
        assert rig.http.get(file, headers=headers).headers["Cache-Control"].startswith("private")
        assert rig.anonymous.get("/healthz", headers=headers).is_success

    rig.configure(private=False, allow_host_runner=True)
    assert (statuses(EXPOSED[0]), host_worker(rig, EXPOSED[0])) == ({200}, 200)


def test_a_proxy_that_adds_no_header_is_known_by_its_http_version(rig):
    with closing(HTTPConnection(httpx2.URL(rig.url).netloc.decode())) as connection:
        connection._http_vsn_str = "HTTP/1.0"
        connection.request("GET", "/simple/")
        assert connection.getresponse().status == 401


@pytest.mark.parametrize(
    ("host", "runner", "variables", "expected"),
    [
        ("127.0.0.1", "auto", {}, (None, None)),
        ("0.0.0.0", "auto", {}, (True, False)),
        ("0.0.0.0", "host", {}, (True, True)),
        ("127.0.0.1", "auto", {"PUBLIC_URL": "https://wheels.example.org"}, (True, False)),
        ("0.0.0.0", "auto", {"PRIVATE": "0", "ALLOW_HOST_RUNNER": "1"}, (False, True)),
    ],
)
def test_the_address_decides_unless_the_operator_does(
    tmp_path, monkeypatch, host, runner, variables, expected
):
    for name, value in variables.items():
        monkeypatch.setenv(f"ALLWHEEL_{name}", value)
    settings = server.settings_at(ipaddress.ip_address(host), tmp_path, runner)
    assert (settings.private, settings.allow_host_runner) == expected


@pytest.mark.parametrize(
    ("form", "headers", "expected"),
    [({}, {}, False), ({"fetched": "true"}, {}, True), ({}, EXPOSED[0], True)],
)
def test_a_build_and_its_retry_remember_that_the_code_is_from_elsewhere(
    rig, form, headers, expected
):
    worker = rig.worker()
    build = rig.http.post(
        "/api/v1/builds", files={"source": ("a.tar", source())}, data=form, headers=headers
    ).json()
    lease = worker.claim(build["jobs"][0])
    lease.fail()
    retry = worker.claim(rig.http.post(f"/api/v1/builds/{build['id']}/retry").json()["jobs"][0])
    assert [each.assignment["needs_isolation"] for each in (lease, retry)] == [expected, expected]


@pytest.mark.slow
def test_a_first_farm_with_no_engine_is_open_and_builds_only_ones_own_source(tmp_path, monkeypatch):
    (tmp_path / "docker").write_text("#!/bin/sh\nexit 1\n")
    (tmp_path / "docker").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    with (
        PackageIndex(tmp_path / "index") as index,
        LiveFarm(tmp_path / "farm", runner="auto", engine="docker") as farm,
    ):
        farm.wait(farm.submit(quick_project(tmp_path / "own")))
        assert httpx2.get(f"{farm.url}/simple/quick/", trust_env=False).is_success

        assert (
            farm.cli(
                "submit", f"{index.origin}/files/{index.add_sdist('theirs').name}", "--wait"
            ).returncode
            == 1
        )
        assert next(farm.client.builds()).failure.code == "needs_isolation"
