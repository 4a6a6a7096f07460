"""A private index that refuses is not passed over."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from allwheel._errors import InputError
from allwheel._fetch.sources import fetch_sdist


@pytest.fixture
def private(index, monkeypatch):
    """Refuses all but its list of projects, and that too unless `listing` is set."""

    class Handler(BaseHTTPRequestHandler):
        listing, refusal_type = "", "text/html"

        def do_GET(self):
            is_listing = self.listing and self.path == "/simple/"
            self.send_response(200 if is_listing else 403)
            self.send_header("Content-Type", "text/html" if is_listing else self.refusal_type)
            self.end_headers()
            self.wfile.write(self.listing.encode() if is_listing else b"")

        def log_message(self, *_):
            pass

    index.add_sdist("fast")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("PIP_EXTRA_INDEX_URL", f"http://me:hunter2@127.0.0.1:{server.server_port}/simple")
        yield Handler
        server.shutdown()


@pytest.mark.parametrize(
    ("refusal_type", "listing"),
    [
        ("text/html", ""),
        ("text/html", '<a href="other/">other</a>'),
        ("application/xml", ""),
        ("application/xml", '<a href="Fast/">Fast</a>'),
    ],
)
def test_a_403_is_an_error_until_the_user_says_otherwise(private, tmp_path, monkeypatch, refusal_type, listing):
    private.refusal_type, private.listing = refusal_type, listing
    with pytest.raises(InputError, match=r"403 Forbidden.*ALLWHEEL_IGNORE_403_FROM=127\.0\.0\.1") as refusal:
        fetch_sdist("fast", tmp_path / "got")
    assert "hunter2" not in str(refusal.value)
    monkeypatch.setenv("ALLWHEEL_IGNORE_403_FROM", "127.0.0.1")
    assert fetch_sdist("fast", tmp_path / "got").exists()


def test_an_object_store_whose_list_lacks_the_project_is_passed_over(private, tmp_path):
    private.refusal_type, private.listing = "application/xml", '<a href="other/">other</a>'
    assert fetch_sdist("fast", tmp_path / "got").exists()
