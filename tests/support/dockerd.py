"""A Docker engine with data and a socket of its own, which leaves the machine's network alone."""

import json
import os
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pytest

from support.engines import wrap
from support.farm_servers import eventually
from support.needs import missing, need

_NO_NETWORK_CHANGES = [
    "--bridge=none",
    *(f"--{name}=false" for name in ("iptables", "ip6tables", "ip-forward", "ip-masq")),
]
_MEMORY_TO_HOLD_THE_IMAGE = 12 * 2**30


def can_hold_images_in_memory():
    """Writing and deleting a copy of the image takes a slow disk minutes."""
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") >= _MEMORY_TO_HOLD_THE_IMAGE


@contextmanager
def private_docker() -> Iterator[str]:
    """Yields its DOCKER_HOST. Containers have the host's network or none."""
    dockerd = need("dockerd")
    if Path("/sys/class/net/docker0").exists():
        missing("a dockerd without a bridge would remove that of this machine's own Docker")
    # A socket's path must be short, which rules out pytest's folders.
    folder = Path(tempfile.mkdtemp(prefix="allwheel-docker-"))
    host = f"unix://{folder}/socket"
    (folder / "config.json").write_text("{}")
    command = [dockerd, f"--host={host}", "--default-ulimit=nofile=4096:4096", *_NO_NETWORK_CHANGES]
    places = {
        "config-file": "config.json",
        "data-root": "data",
        "exec-root": "run",
        "pidfile": "pid",
    }
    command += [f"--{flag}={folder / name}" for flag, name in places.items()]
    # dockerd would use the machine's containerd if it saw it, and that one cannot see our mounts.
    script = f"mount -t tmpfs -o X-mount.mkdir tmpfs /run/containerd && exec {shlex.join(command)}"
    with (folder / "log").open("w") as log:
        # Its mounts end with its namespace, so the folder can always be removed.
        daemon = subprocess.Popen(
            [need("unshare"), "--mount", "sh", "-c", script], stdout=log, stderr=log
        )

    def answers():
        assert daemon.poll() is None, (folder / "log").read_text()
        return not subprocess.run(
            [need("docker"), f"--host={host}", "ps"], capture_output=True, check=False
        ).returncode

    try:
        eventually(answers, "dockerd")
        yield host
    finally:
        daemon.terminate()
        daemon.wait()
        shutil.rmtree(folder)


@contextmanager
def docker_with(image, folder):
    """Makes a private Docker this process's engine, with one of Podman's images.

    The image's /opt is nearly all of its 2 GB, so containers get that as a mount, not as a copy.
    """
    with _mounted(image) as root, private_docker() as host, pytest.MonkeyPatch.context() as patch:
        patch.setenv("DOCKER_HOST", host)
        patch.setenv("ALLWHEEL_ENGINE", "docker")
        _import_without_opt(image, root)
        mounting = f'verb=$1; shift; set -- $verb --volume={root}/opt:/opt:ro "$@"'
        wrap(patch, folder, "docker", f"case $1 in create|run) {mounting};; esac")
        yield


def _podman(*arguments):
    return subprocess.check_output(["podman", *arguments], text=True).strip()


@contextmanager
def _mounted(image):
    if os.geteuid():
        missing("dockerd needs root")
    container = _podman("create", "--network=none", image, "true")
    try:
        yield _podman("mount", container)
    finally:
        _podman("rm", "--force", container)


def _import_without_opt(image, root):
    config = json.loads(_podman("image", "inspect", image))[0]["Config"]
    variables = (each.partition("=") for each in config["Env"])
    changes = [f"--change=ENV {name}={json.dumps(value)}" for name, _, value in variables]
    if config.get("Entrypoint"):
        changes.append(f"--change=ENTRYPOINT {json.dumps(config['Entrypoint'])}")
    archive = subprocess.check_output(["tar", "-C", root, "--exclude=./opt/*", "-c", "."])
    subprocess.check_output(["docker", "import", *changes, "-", image], input=archive)
