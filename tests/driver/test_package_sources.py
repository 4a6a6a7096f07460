"""A real dnf reads the repository files after they were rewritten for a mirror."""

import http.server
import subprocess
import threading

import pytest

from allwheel._driver.package_sources import use_mirror
from support.needs import need
from support.projects import write_files

# In the forms of AlmaLinux, EPEL and CentOS 7. Nothing listens on port 1.
REPOSITORIES = {
    "almalinux.repo": """
        # baseurl=https://127.0.0.1:1/only/a/comment
        [baseos]
        mirrorlist=https://127.0.0.1:1/mirrorlist/$releasever/baseos
        # baseurl=https://127.0.0.1:1/almalinux/$releasever/BaseOS/
        skip_if_unavailable=False

        [debug]
        # baseurl=https://127.0.0.1:1/vault/debug/
        enabled=0
    """,
    "epel.repo": "[epel]\n#baseurl=https://127.0.0.1:1/pub/epel/8\nmetalink=https://127.0.0.1:1/metalink?repo=epel-8",
    "centos.repo": "[base]\nbaseurl=https://127.0.0.1:1/centos/7/os/\n",
}


@pytest.fixture
def empty_mirror():
    """Its URL, and the paths that it was asked for."""
    asked = set()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.add(self.path)
            self.send_error(404)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}/mirror/", asked
        server.shutdown()


def test_each_enabled_repository_is_asked_for_at_the_mirror_and_may_be_missing(
    tmp_path, empty_mirror
):
    url, asked = empty_mirror
    folder = write_files(tmp_path / "repositories", REPOSITORIES)
    for _ in range(2):
        use_mirror(folder, url)
    places = [f"--installroot={tmp_path}/root", f"--setopt=reposdir={folder}"]
    subprocess.run([need("dnf"), *places, "--releasever=8", "makecache"], env={}, check=True)
    paths = ("almalinux/8/BaseOS", "pub/epel/8", "centos/7/os")
    assert asked == {f"/mirror/{path}/repodata/repomd.xml" for path in paths}
