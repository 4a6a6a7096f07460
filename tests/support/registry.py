"""A registry on loopback, whose images each hold one small file."""

import gzip
import hashlib
import http.server
import io
import json
import platform
import tarfile
import threading
from contextlib import contextmanager

_MANIFEST = "application/vnd.docker.distribution.manifest.v2+json"


def _digest(content):
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


class Registry:
    def __init__(self):
        self.address = ""
        self.files = {"/v2/": b"{}"}

    def add(self, name):
        """Returns the image's name with a tag, its name with a digest, and its id."""
        with tarfile.open(fileobj=(layer := io.BytesIO()), mode="w") as archive:
            member = tarfile.TarInfo("name")
            member.size = len(name)
            archive.addfile(member, io.BytesIO(name.encode()))
        arch = {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]
        layers = {"type": "layers", "diff_ids": [_digest(layer.getvalue())]}
        config = json.dumps(
            {"os": "linux", "architecture": arch, "config": {}, "rootfs": layers}
        ).encode()

        def blob(kind, content):
            self.files[f"/v2/{name}/blobs/{_digest(content)}"] = content
            return {
                "mediaType": f"application/vnd.docker.{kind}",
                "size": len(content),
                "digest": _digest(content),
            }

        parts = {
            "config": blob("container.image.v1+json", config),
            "layers": [blob("image.rootfs.diff.tar.gzip", gzip.compress(layer.getvalue()))],
        }
        manifest = json.dumps({"schemaVersion": 2, "mediaType": _MANIFEST, **parts}).encode()
        self.files |= {
            f"/v2/{name}/manifests/{reference}": manifest for reference in ("1", _digest(manifest))
        }
        return (
            f"{self.address}/{name}:1",
            f"{self.address}/{name}@{_digest(manifest)}",
            _digest(config),
        )


@contextmanager
def serving_registry(monkeypatch, folder):
    registry = Registry()

    class Handler(http.server.BaseHTTPRequestHandler):
        def handle(self):
            # The engines try TLS first, and go on without if that fails.
            if self.rfile.peek(1)[:1] != b"\x16":
                super().handle()
            else:
                self.wfile.write(b"HTTP/1.0 400 Bad Request\r\n\r\n")

        def do_HEAD(self):
            content = registry.files.get(self.path, b"")
            self.send_response(200 if content else 404)
            self.send_header("Content-Type", _MANIFEST)
            self.send_header("Content-Length", str(len(content)))
            self.send_header("Docker-Content-Digest", _digest(content))
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(registry.files.get(self.path, b""))

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        registry.address = f"127.0.0.1:{server.server_port}"
        # Docker needs no such leave on loopback.
        (folder / "registries.conf").write_text(
            f'[[registry]]\nlocation = "{registry.address}"\ninsecure = true\n'
        )
        monkeypatch.setenv("CONTAINERS_REGISTRIES_CONF", str(folder / "registries.conf"))
        threading.Thread(target=server.serve_forever).start()
        try:
            yield registry
        finally:
            server.shutdown()
