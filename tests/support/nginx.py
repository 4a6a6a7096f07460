"""A real nginx on loopback, with the manual's settings."""

import re
import socket
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

from support.farm_servers import eventually, free_port
from support.needs import need

_MANUAL = Path(__file__).parents[2] / "docs"
_CERTIFICATE = (
    "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out"
    " certificate.pem -subj /CN=farm -addext subjectAltName=IP:127.0.0.1 -addext"
    " basicConstraints=critical,CA:FALSE"
)


@contextmanager
def nginx_before(farm_url, folder, *more_pages):
    """With TLS and a path prefix. Yields the farm's public address and the certificate's path."""
    folder.mkdir()
    subprocess.run(
        [need("openssl"), *_CERTIFICATE.split()], cwd=folder, check=True, capture_output=True
    )
    location = "".join(block for page in ("farm.md", *more_pages) for block in _blocks_in(page))
    port = free_port()
    server = f"""server {{
        listen 127.0.0.1:{port} ssl; ssl_certificate certificate.pem; ssl_certificate_key key.pem;
        {location.replace("http://127.0.0.1:8000", farm_url)}
    }}"""
    with _running(server, port, folder):
        yield f"https://127.0.0.1:{port}/wheels", folder / "certificate.pem"


@contextmanager
def nginx_before_several(urls, own_url, folder, more=""):
    """Without TLS, and with `more` in its http block. Yields its process."""
    folder.mkdir(parents=True)
    port = int(own_url.rpartition(":")[2])
    upstream, location = _blocks_in("operations.md")
    addresses = [url.removeprefix("http://") for url in urls]
    upstream = re.sub(
        r"server \S+(.*;)",
        lambda line: f"server {addresses.pop()}{line[1]}" if addresses else "",
        upstream,
    )
    with _running(
        f"{more} {upstream} server {{ listen 127.0.0.1:{port}; {location} }}", port, folder
    ) as process:
        yield process


def _blocks_in(page):
    return re.findall(r"```nginx\n(.*?)```", (_MANUAL / page).read_text(), re.DOTALL)


@contextmanager
def _running(http, port, folder):
    scratch = " ".join(
        f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    (folder / "nginx.conf").write_text(f"""
        daemon off; master_process off; pid pid; events {{ worker_connections 2048; }}
        http {{ access_log off; {scratch} {http} }}
    """)
    with subprocess.Popen(
        [need("nginx"), "-e", "stderr", "-p", folder, "-c", "nginx.conf"]
    ) as process:

        def listens():
            assert process.poll() is None
            with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                return True

        try:
            eventually(listens, "nginx")
            yield process
        finally:
            process.kill()
