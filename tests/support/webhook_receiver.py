"""A server on loopback for a farm's webhook, which checks each signature as the manual says to."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

SECRET = "the-webhook-secret-of-the-tests"
_MANUAL = (Path(__file__).parents[2] / "docs/api.md").read_text()


def is_from_the_farm(headers, body, secret=SECRET):
    names = {}
    exec(re.search(r"```python\n(import hashlib.*?)```", _MANUAL, re.DOTALL)[1], names)
    return names["is_from_the_farm"](headers, body, secret)


class WebhookReceiver:
    """Use it in a `with` block. It gives every request the answer `status`."""

    def __init__(self):
        self.status = 204
        self.requests = []

    def __enter__(self):
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                receiver.requests.append(
                    (self.headers, self.rfile.read(int(self.headers["Content-Length"])))
                )
                self.send_response(receiver.status)
                self.send_header("Location", "/elsewhere")
                self.end_headers()

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.settings = {
            "webhook_url": f"http://127.0.0.1:{self._server.server_port}/hunter2",
            "webhook_secret": SECRET,
        }
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def builds(self):
        assert all(is_from_the_farm(*request) for request in self.requests)
        return [json.loads(body)["build"] for _, body in self.requests]
