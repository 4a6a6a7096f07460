"""A client or a worker of another version is told so, and an upgrade loses no job."""

import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from allwheel import Client, InputError
from allwheel._client.connection import VERSION_HEADER
from support.farm_rig import OUR_VERSION, Rig, source


@pytest.fixture
def rig(tmp_path):
    with closing(Rig(tmp_path / "data")) as rig:
        yield rig


@pytest.fixture(params=[None, "99"], ids=["stating none", "stating another"])
def change_version(rig, request):
    """Makes the rig's requests those of another version."""

    def change():
        del rig.http.headers[VERSION_HEADER]
        rig.http.headers.update({VERSION_HEADER: request.param} if request.param else {})

    return change


def refusal(reply):
    return reply.status_code, reply.json()["error"]["code"]


def test_another_versions_client_is_stopped_before_it_uploads(rig, change_version):
    change_version()
    assert refusal(rig.http.get("/api/v1/upload-check?size=1")) == (409, "other_version")
    assert rig.http.get("/api/v1/builds").is_success


@pytest.mark.parametrize("agent", ["curl/8.5.0", "Mozilla/5.0", "python-requests/2.32"])
def test_another_program_needs_no_version(rig, agent):
    del rig.http.headers[VERSION_HEADER]
    assert (
        rig.http.get("/api/v1/upload-check?size=1", headers={"User-Agent": agent}).status_code
        == 204
    )


def test_another_versions_worker_finishes_its_job_and_gets_no_other(rig, change_version):
    worker = rig.worker()
    first = rig.submit()
    lease = worker.claim(first["jobs"][0])
    (waiting,) = rig.submit(source("other"))["jobs"]
    assert [job for job, _ in rig.dispatch()] == [waiting["id"]]

    change_version()
    assert worker.announce("running").is_success
    lease.succeed().raise_for_status()
    assert rig.get(first)["state"] == "succeeded"
    assert worker.claim(waiting) is None
    assert [job for job, _ in rig.dispatch()] == [waiting["id"]]
    assert refusal(worker.announce("running")) == (409, "other_version")
    assert worker.announce("stopped").is_success
    assert refusal(worker.announce("starting")) == (409, "other_version")

    rig.http.headers.update(OUR_VERSION)
    assert rig.worker().claim(waiting)


def test_nothing_is_uploaded_to_a_service_that_states_no_version(tmp_path):
    class Released(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(204)
            self.end_headers()

    (tmp_path / "tiny.tar.gz").write_bytes(source())
    with HTTPServer(("127.0.0.1", 0), Released) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        with (
            Client(f"http://127.0.0.1:{server.server_port}", "token") as client,
            pytest.raises(InputError) as raised,
        ):
            client.submit(tmp_path / "tiny.tar.gz")
    assert raised.value.code == "other_version"
