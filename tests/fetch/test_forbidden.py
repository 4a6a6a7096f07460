"""A private index that refuses is not passed over."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from allwheel._errors import InputError
from support.package_index import fetch_sdist


@pytest.fixture
def private(index, monkeypatch):
    """An index that answers 403 to everything."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(403)

        def log_message(self, *_):
            pass

    index.add_sdist("fast")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv(
            "PIP_EXTRA_INDEX_URL", f"http://me:hunter2@127.0.0.1:{server.server_port}/simple"
        )
        yield
        server.shutdown()


def test_a_403_is_an_error_until_the_user_says_otherwise(private, tmp_path, monkeypatch):
    with pytest.raises(
        InputError, match=r"403 Forbidden.*ALLWHEEL_IGNORE_403_FROM=127\.0\.0\.1"
    ) as refusal:
        fetch_sdist("fast", tmp_path / "got")
    assert "hunter2" not in str(refusal.value)
    monkeypatch.setenv("ALLWHEEL_IGNORE_403_FROM", "127.0.0.1")
    assert fetch_sdist("fast", tmp_path / "got").exists()
