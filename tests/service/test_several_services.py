"""Two real services behind nginx, which start together on an empty database."""

import io
import os
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from allwheel._cpu.levels import this_cpu
from support.dashboard_scenes import read_events
from support.farm_rig import PlayedWorker, bearer, played_wheel, source
from support.farm_servers import Redis, eventually
from support.installers import INSTALLERS, run
from support.several_services import SeveralServices

# A first download takes a while and cannot be put aside by nginx, so that a service can die in the
# middle of it.
SLOW_DOWNLOADS = (
    'map $http_range $rate { "" 4m; default 0; } limit_rate $rate; proxy_max_temp_file_size 0;'
)


@pytest.fixture(scope="module")
def two(tmp_path_factory, postgres, object_store):
    with Redis() as redis:
        shared = {
            "broker_url": redis.url,
            "database_url": postgres.new_database(),
            "store_url": object_store.new_url(),
        }
        more = {
            "variables": object_store.environment,
            "nginx_settings": SLOW_DOWNLOADS,
            "lease_seconds": 600,
        }
        with SeveralServices(tmp_path_factory.mktemp("two"), **shared, **more) as farm:
            yield farm


def start_job(uploaded_to, claimed_at, name):
    level = this_cpu().levels[0]
    worker = PlayedWorker(claimed_at.http, [level.name], level.arch)
    build = uploaded_to.http.post(
        "/api/v1/builds", files={"source": ("source.tar", source(name))}
    ).json()
    return build, worker.claim(build["jobs"][0])


def test_a_page_on_one_service_follows_a_job_that_reports_to_the_other(two):
    first, second = two.services
    build, lease = start_job(first, second, "watched")
    with first.http.stream(
        "GET", f"/builds/{build['id']}?line=0", headers={"Accept": "text/event-stream"}
    ) as page:
        events = read_events(page)
        lease.beat({"text": "from the other service"})
        assert any(
            name == "log" and "from the other service" in str(lines) for name, _, lines in events
        )
        lease.succeed().raise_for_status()
        *_, (_, _, html), ending = events
    assert ("pip install" in html, ending[0]) == (True, "end")


def test_a_token_counts_on_both_until_either_revokes_it(two):
    first, second = two.services
    token = first.http.post("/api/v1/tokens", json={"name": "brief", "role": "admin"}).json()
    assert second.http.get("/api/v1/tokens", headers=bearer(token["secret"])).status_code == 200
    first.http.delete(f"/api/v1/tokens/{token['id']}").raise_for_status()
    assert second.http.get("/api/v1/tokens", headers=bearer(token["secret"])).status_code == 401


def in_the_middle_of_a_file(services):
    """The one whose socket holds much that nginx has yet to read."""
    for line in Path("/proc/net/tcp").read_text().splitlines()[1:]:
        _, address, _, _, queues, *_ = line.split()
        port, unsent = int(address.partition(":")[2], 16), int(queues.partition(":")[0], 16)
        for each in services:
            if each.url.endswith(f":{port}") and unsent > 100_000:
                return each
    return None


def test_pip_installs_although_the_service_that_sends_the_wheel_is_killed(two, tmp_path):
    _, lease = start_job(*two.services, "large")
    content = os.urandom(40 * 2**20)
    wheel = io.BytesIO(
        played_wheel("large-1.0", "Metadata-Version: 2.1\nName: large\nVersion: 1.0\n")
    )
    with zipfile.ZipFile(wheel, "a") as archive:
        archive.writestr("content", content)
    lease.succeed(content=wheel.getvalue()).raise_for_status()

    command = [
        *INSTALLERS["pip"],
        "--timeout=120",
        f"--index-url={two.url}/simple/",
        "--target=installed",
        "large",
    ]
    with ThreadPoolExecutor() as pool:
        installing = pool.submit(run, command, tmp_path)
        victim = eventually(
            lambda: in_the_middle_of_a_file(two.services) or installing.done(), "the download"
        )
        assert not installing.done(), installing.result()
        victim.service.kill()
        pip = installing.result()
    assert pip.returncode == 0, pip.stderr
    assert "resum" in (pip.stdout + pip.stderr).lower()
    assert (tmp_path / "installed/content").read_bytes() == content
