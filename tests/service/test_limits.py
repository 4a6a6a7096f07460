"""Large bodies and a full disk, over real sockets."""

import http.client
import random
import shutil
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

import allwheel
from support.farm import LiveFarm
from support.farm_projects import Gate, quick_project
from support.farm_rig import Rig, bearer, source
from support.farm_servers import eventually
from support.needs import missing, need

FORM = {"Content-Type": "multipart/form-data; boundary=b"}
MB = 2**20


@pytest.fixture
def rig(tmp_path):
    with closing(Rig(tmp_path / "data", max_upload_bytes=MB, max_queued_builds=1)) as rig:
        yield rig


def status_before_any_body(rig, headers):
    with closing(
        http.client.HTTPConnection(rig.url.removeprefix("http://"), timeout=60)
    ) as connection:
        connection.request("POST", "/api/v1/builds", headers={**FORM, **headers})
        with connection.getresponse() as response:
            return response.status


def test_a_refusal_comes_before_the_body(rig):
    assert status_before_any_body(rig, {"Content-Length": "1000"}) == 401
    assert status_before_any_body(rig, {"Content-Length": str(600 * MB), **bearer("admin")}) == 413
    rig.submit()
    assert status_before_any_body(rig, {"Content-Length": "1000", **bearer("admin")}) == 429


def test_a_body_of_no_stated_length_is_cut_off(rig):
    parts = [
        b'--b\r\nContent-Disposition: form-data; name="source"; filename="a"\r\n\r\n',
        *[bytes(MB)] * 5,
    ]
    assert rig.http.post("/api/v1/builds", headers=FORM, content=iter(parts)).status_code == 413
    assert rig.anonymous.post("/api/v1/tokens", content=iter(parts)).status_code == 413


def test_text_fields_cannot_fill_the_memory(rig):
    rig.configure(max_upload_bytes=100 * MB)
    fields = {f"field{number}": "x" * (MB - 1) for number in range(8)}
    refused = rig.http.post("/api/v1/builds", data=fields, files={"source": ("a", source())})
    assert "text fields are too large" in refused.json()["error"]["message"]


def test_a_large_upload_streams(farm, tmp_path):
    def peak():
        return (
            int(
                Path(f"/proc/{farm.service.pid}/status")
                .read_text()
                .partition("VmHWM:")[2]
                .split()[0]
            )
            * 1024
        )

    with (tmp_path / "large.tar").open("wb") as file:
        file.write(b"no archive")
        file.truncate(150 * MB)
    before = peak()
    with pytest.raises(allwheel.InputError, match="not a"):
        farm.submit(tmp_path / "large.tar")
    assert peak() - before < 75 * MB


@pytest.fixture
def small_disk(tmp_path):
    folder = tmp_path / "small"
    folder.mkdir()
    if subprocess.run(
        [need("mount"), "-t", "tmpfs", "-o", "size=16m", "tmpfs", folder], check=False
    ).returncode:
        missing("this user cannot mount a small volume")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.mark.slow
@pytest.mark.full
def test_a_full_disk_fails_the_upload_or_the_job_and_the_next_build_works(small_disk, tmp_path):
    gate = Gate(tmp_path / "gate")
    noise = "import random; pathlib.Path('noise').write_bytes(random.randbytes(4 * 2**20))\n"
    project = quick_project(
        tmp_path / "project", during_build=noise + gate.code, code='asm(".incbin \\"noise\\"");'
    )
    farm = LiveFarm(tmp_path / "farm", data=small_disk, work_dir=tmp_path / "work")
    with farm:
        build = farm.submit(project)
        eventually(gate.arrivals)
        (small_disk / "filler").write_bytes(bytes(shutil.disk_usage(small_disk).free - 2 * MB))
        gate.open()
        assert "disk is full" in farm.wait(build, "failed").failure.cause

        large = quick_project(tmp_path / "large", "large", files={"data": random.randbytes(3 * MB)})
        with pytest.raises(allwheel.UnavailableError, match="disk is full"):
            farm.submit(large)
        assert not list((small_disk / "scratch").iterdir())

        (small_disk / "filler").unlink()
        farm.wait(farm.submit(quick_project(tmp_path / "next", "next")))
