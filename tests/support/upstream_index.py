"""An index on loopback to be a farm's upstream.

It can be changed, slowed and broken, and it notes what it is asked.
"""

import base64
import json
import threading
import time
from contextlib import suppress
from html import escape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from packaging.utils import canonicalize_name

from support.farm_rig import played_wheel, sha256, source
from support.package_index import CPYTHON, MACHINE

JSON = "application/vnd.pypi.simple.v1+json"
LINUX = f"{CPYTHON}-{CPYTHON}-manylinux_2_17_{MACHINE}"
MACOS = f"{CPYTHON}-{CPYTHON}-macosx_11_0_arm64"
PURE = "py3-none-any"


class UpstreamIndex:
    """Use it in a `with` block."""

    def __init__(self, *, speaks_json=True, states_hashes=True, password=None):
        self.speaks_json = speaks_json
        self.states_hashes = states_hashes
        self.password = password
        self.projects = {}
        self.statuses = {}
        """By project, its status (PEP 792), which only a JSON page states."""
        self.contents = {}
        self.replies = {}
        """By the start of a path, the status, headers and body that replace the usual ones."""
        self.requests = []
        """Each one's path and headers."""
        self.answering = threading.Event()
        """While it is clear, requests hang."""
        self.answering.set()
        self.trickles = {}
        """By the start of a path, the start of a reply that then gains a byte now and again."""

    def __enter__(self):
        index = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                index.requests.append((self.path, self.headers))
                index.answering.wait()
                for start, reply in list(index.trickles.items()):
                    if self.path.startswith(start):
                        return self.trickle(start, reply)
                status, headers, body = index._answer(self.path, self.headers)
                with suppress(ConnectionError):
                    self.send_response(status)
                    for name, value in {"Content-Length": str(len(body)), **headers}.items():
                        self.send_header(name, value)
                    self.end_headers()
                    self.wfile.write(body)
                return None

            do_HEAD = do_POST = do_GET  # noqa: N815

            def trickle(self, start, reply):
                with suppress(ConnectionError):
                    self.wfile.write(reply)
                    while start in index.trickles:
                        self.wfile.write(b"x")
                        time.sleep(0.02)

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.origin = f"http://127.0.0.1:{self._server.server_port}"
        login = f"user:{self.password}@" if self.password else ""
        self.url = f"http://{login}127.0.0.1:{self._server.server_port}/simple/"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.trickles.clear()
        self.answering.set()
        self._server.shutdown()
        self._server.server_close()

    def _answer(self, path, headers):
        if replaced := [reply for start, reply in self.replies.items() if path.startswith(start)]:
            return replaced[0]
        expected = f"Basic {base64.b64encode(f'user:{self.password}'.encode()).decode()}"
        if self.password and headers["Authorization"] != expected:
            return 401, {}, b""
        kind, _, name = path.strip("/").partition("/")
        if kind == "simple" and name in self.projects:
            media_type, body = self._page(name)
            etag = f'"{sha256(body)}"'
            if headers["If-None-Match"] == etag:
                return 304, {}, b""
            return 200, {"Content-Type": media_type, "ETag": etag}, body
        if kind != "files" or name not in self.contents:
            return 404, {}, b""
        data = self.contents[name]
        if wanted := headers["Range"]:
            first, last = map(int, wanted.removeprefix("bytes=").split("-"))
            return (
                206,
                {"Content-Range": f"bytes {first}-{last}/{len(data)}"},
                data[first : last + 1],
            )
        return 200, {}, data

    def _page(self, name):
        files = [
            file if self.states_hashes else {**file, "hashes": {}} for file in self.projects[name]
        ]
        if self.speaks_json:
            page = {"meta": {"api-version": "1.1"}, "name": name, "files": files}
            if name in self.statuses:
                page["project-status"] = {"status": self.statuses[name]}
            return JSON, json.dumps(page).encode()
        return "text/html; charset=utf-8", "\n".join(map(_anchor, files)).encode()

    def add(self, name, filename, data, **fields):
        """Returns the file's entry, which the test may change.

        `fields` are in Python's spelling.
        """
        self.contents[filename] = data
        file = {
            "filename": filename,
            "url": f"../../files/{filename}",
            "hashes": {"sha256": sha256(data)},
        }
        file |= {
            "size": len(data),
            **{key.replace("_", "-"): value for key, value in fields.items()},
        }
        self.projects.setdefault(canonicalize_name(name), []).append(file)
        return file

    def add_sdist(self, name, version="1.0", **fields):
        return self.add(name, f"{name}-{version}.tar.gz", source(name, version), **fields)

    def add_wheel(self, name, version="1.0", tag=LINUX, requires=(), **fields):
        lines = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
        metadata = "\n".join([*lines, *(f"Requires-Dist: {each}" for each in requires), ""])
        filename = f"{name}-{version}-{tag}.whl"
        self.contents[f"{filename}.metadata"] = metadata.encode()
        data = played_wheel(f"{name}-{version}", metadata, "upstream")
        return self.add(
            name, filename, data, core_metadata={"sha256": sha256(metadata.encode())}, **fields
        )

    def release(self, name, version="1.0", **fields):
        """A compiled release.

        Returns the entries of its source, its Linux wheel and its wheel for macOS.
        """
        wheels = [self.add_wheel(name, version, tag, **fields) for tag in (LINUX, MACOS)]
        return [self.add_sdist(name, version, **fields), *wheels]

    def file(self, entry):
        """Its name and contents, for an upload."""
        return entry["filename"], self.contents[entry["filename"]]

    def times_asked(self, path):
        return sum(asked == path for asked, _ in self.requests)


def _anchor(file):
    fragment = "".join(f"#{algorithm}={digest}" for algorithm, digest in file["hashes"].items())
    data = {"requires-python": file.get("requires-python"), "yanked": file.get("yanked")}
    data["core-metadata"] = "core-metadata" in file and f"sha256={file['core-metadata']['sha256']}"
    attributes = (
        f" data-{key}" if value is True else f' data-{key}="{escape(value)}"'
        for key, value in data.items()
        if value
    )
    return f'<a href="{file["url"]}{fragment}"{"".join(attributes)}>{file["filename"]}</a>'
