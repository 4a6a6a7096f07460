"""Replies that a real S3 server cannot be made to give at will, from a scripted one."""

import base64
import threading
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from allwheel_service.store import StoreUnavailableError
from allwheel_service.store.backend import key_of, state_of
from allwheel_service.store.places import bucket_at
from support.farm_rig import sha256
from support.object_store import use_only

# What was stored, and what the server now sends.
SENT = {b"whole": b"whole", b"rotten": b"rottem", b"broken off": b"brok"}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        (stored,) = (each for each in SENT if self.path.endswith(sha256(each)))
        self.send_response(200)
        self.send_header("Content-Length", str(len(stored)))
        self.send_header(
            "x-amz-checksum-crc32", base64.b64encode(zlib.crc32(stored).to_bytes(4)).decode()
        )
        self.end_headers()
        self.wfile.write(SENT[stored])

    def do_DELETE(self):
        missing = "NoSuchKey" if self.path.startswith("/wheels/") else "NoSuchBucket"
        body = f"<?xml version='1.0'?><Error><Code>{missing}</Code></Error>".encode()
        self.send_response(404)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture
def state(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        use_only(f"http://127.0.0.1:{server.server_port}", monkeypatch)
        bucket = bucket_at("s3://wheels/farm")
        yield lambda content: state_of(bucket, key_of(sha256(content)))
        server.shutdown()


def test_a_file_that_fails_the_servers_own_checksum_is_damaged(state):
    assert (state(b"rotten"), state(b"whole")) == ("damaged", "whole")


def test_one_broken_download_does_not_hold_up_the_others(state):
    with pytest.raises(StoreUnavailableError):
        state(b"broken off")
    assert state(b"whole") == "whole"


@pytest.mark.usefixtures("state")
def test_a_missing_file_counts_as_deleted_unless_the_bucket_is_missing():
    bucket_at("s3://wheels/farm").delete("gone")
    with pytest.raises(StoreUnavailableError):
        bucket_at("s3://mistyped/farm").delete("gone")
