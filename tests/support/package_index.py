"""A package index on loopback that stands for the public one, and the files to put on it."""

import base64
import hashlib
import json
import os
import subprocess
import sys
import tarfile
import threading
import zipfile
from html import escape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from allwheel._fetch.sources import fetch_source
from allwheel._model.target import this_python
from support.farm_projects import quick_project

CPYTHON = f"cp{this_python().replace('.', '')}"
MACHINE = os.uname().machine
LINUX_TAG = f"{CPYTHON}-{CPYTHON}-manylinux_2_28_{MACHINE}"
SUFFIX = f".cpython-{CPYTHON[2:]}-{MACHINE}-linux-gnu.so"


def sha256_of(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def fetch_sdist(requirement, folder):
    """The source distribution that a build by name would get."""
    return Path(fetch_source(requirement, {}, folder, ["x86_64"], print).archive)


class PackageIndex:
    """A context manager. `password` makes it ask for one, and `status` is every answer's."""

    def __init__(self, folder):
        self.folder = folder
        self.password = None
        self.status = None
        self.labels_gzip = False
        self.links = {}
        self._dated = {}
        folder.mkdir(parents=True, exist_ok=True)

    def __enter__(self):
        index = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                status, body = index._answer(self.path, self.headers.get("Authorization"))
                self.send_response(status)
                page = (
                    "application/vnd.pypi.simple.v1+json" if body.startswith(b"{") else "text/html"
                )
                self.send_header(
                    "Content-Type", page if self.path.endswith("/") else "application/octet-stream"
                )
                if index.labels_gzip and self.path.endswith(".gz"):
                    self.send_header("Content-Encoding", "gzip")
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                if self.command == "GET":
                    self.wfile.write(body)

            do_HEAD = do_GET  # noqa: N815

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.origin = f"http://127.0.0.1:{self._server.server_port}"
        self.url = f"{self.origin}/simple/"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def _answer(self, path, authorization):
        if self.status:
            return self.status, b""
        if (
            self.password
            and authorization
            != f"Basic {base64.b64encode(f'user:{self.password}'.encode()).decode()}"
        ):
            return 401, b""
        kind, _, name = path.strip("/").partition("/")
        if kind == "simple" and any(file.get("upload-time") for file in self._dated.get(name, [])):
            return (
                200,
                json.dumps(
                    {"meta": {"api-version": "1.1"}, "name": name, "files": self._dated[name]}
                ).encode(),
            )
        if kind == "simple" and name in self.links:
            return 200, "\n".join(["<!DOCTYPE html>", *self.links[name]]).encode()
        if kind == "files" and (self.folder / name).is_file():
            return 200, (self.folder / name).read_bytes()
        return 404, b""

    def _list(self, name, path, attributes):
        data = "".join(
            f' data-{key.replace("_", "-")}="{escape(value)}"' for key, value in attributes.items()
        )
        link = f'<a href="/files/{path.name}#sha256={sha256_of(path)}"{data}>{path.name}</a>'
        self.links.setdefault(name, []).append(link)
        file = {
            "filename": path.name,
            "url": f"/files/{path.name}",
            "hashes": {"sha256": sha256_of(path)},
        }
        self._dated.setdefault(name, []).append(
            {**file, "upload-time": attributes.get("upload_time")}
        )
        return path

    def add_sdist(self, name, version="1.0", *, make=quick_project, **attributes):
        """`make` writes the project, given its folder, name and version."""
        project = make(self.folder / "projects" / f"{name}-{version}", name, version)
        path = self.folder / f"{name}-{version}.tar.gz"
        with tarfile.open(path, "w:gz") as archive:
            archive.add(project, project.name)
        return self._list(name, path, attributes)

    def add_built_wheel(self, name, *, code="", files=(), **others):
        """With a module that works, as `quick_project` makes it."""
        project = quick_project(self.folder / "built" / name, name, code=code)
        subprocess.run(
            [sys.executable, "-c", "import backend; backend.build_wheel('.')"],
            cwd=project,
            check=True,
        )
        (binary,) = project.glob("*.so")
        return self.add_wheel(
            name, files={binary.name: binary.read_bytes(), **dict(files)}, **others
        )

    def add_wheel(self, name, version="1.0", *, tag=LINUX_TAG, files=None, **attributes):
        """`files` are empty unless it maps them to contents. The default is the module alone."""
        path, info = self.folder / f"{name}-{version}-{tag}.whl", f"{name}-{version}.dist-info"
        with zipfile.ZipFile(path, "w") as wheel:
            for file in files or [f"{name}.py" if tag.endswith("any") else f"{name}{SUFFIX}"]:
                wheel.writestr(file, files[file] if isinstance(files, dict) else "")
            metadata = (
                f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\nRequires-Python: >=3.9\n"
            )
            wheel.writestr(f"{info}/METADATA", metadata)
            wheel.writestr(
                f"{info}/WHEEL", f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: {tag}\n"
            )
            wheel.writestr(
                f"{info}/RECORD",
                "".join(f"{file},,\n" for file in [*wheel.namelist(), f"{info}/RECORD"]),
            )
        return self._list(name, path, attributes)
