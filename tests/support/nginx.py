"""A real nginx on loopback, with TLS and the manual's settings."""

import re
import socket
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

from support.farm_servers import eventually, free_port
from support.needs import need

_MANUAL = Path(__file__).parents[2] / "docs" / "dashboard.md"
_CERTIFICATE = (
    "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out certificate.pem -subj /CN=farm "
    "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE"
)


@contextmanager
def nginx_before(farm_url, folder):
    """Yields the farm's public address and the certificate's path."""
    folder.mkdir()
    subprocess.run([need("openssl"), *_CERTIFICATE.split()], cwd=folder, check=True, capture_output=True)
    location = re.search(r"```nginx\n(.*?)```", _MANUAL.read_text(), re.DOTALL)[1]
    port = free_port()
    scratch = " ".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (folder / "nginx.conf").write_text(f"""
        daemon off; master_process off; pid pid; events {{}}
        http {{
            access_log off; {scratch}
            server {{
                listen 127.0.0.1:{port} ssl; ssl_certificate certificate.pem; ssl_certificate_key key.pem;
                {location.replace("http://127.0.0.1:8000", farm_url)}
            }}
        }}
    """)
    with subprocess.Popen([need("nginx"), "-e", "stderr", "-p", folder, "-c", "nginx.conf"]) as process:

        def listens():
            assert process.poll() is None
            with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                return True

        try:
            eventually(listens, "nginx")
            yield f"https://127.0.0.1:{port}/wheels", folder / "certificate.pem"
        finally:
            process.kill()
