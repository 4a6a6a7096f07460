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
    if os.geteuid():
        missing("dockerd needs root")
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
    in_memory = ["/run/containerd"]
    if can_hold_images_in_memory():
        in_memory.append(str(folder / "data"))
    mounts = [
        shlex.join(["mount", "-t", "tmpfs", "-o", "X-mount.mkdir", "tmpfs", path])
        for path in in_memory
    ]
    script = " && ".join([*mounts, f"exec {shlex.join(command)}"])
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


def copy_from_podman(image, host):
    """As one stream: save and load would each write a copy to the disk first."""
    config = json.loads(subprocess.check_output(["podman", "image", "inspect", image]))[0]["Config"]
    changes = [
        f"--change=ENV {name}={json.dumps(value)}"
        for name, _, value in (e.partition("=") for e in config["Env"])
    ]
    changes += (
        [f"--change=ENTRYPOINT {json.dumps(config['Entrypoint'])}"]
        if config.get("Entrypoint")
        else []
    )
    container = subprocess.check_output(
        ["podman", "create", "--network=none", image, "true"], text=True
    ).strip()
    try:
        with subprocess.Popen(["podman", "export", container], stdout=subprocess.PIPE) as export:
            command = ["docker", f"--host={host}", "import", *changes, "-", image]
            subprocess.run(command, stdin=export.stdout, stdout=subprocess.DEVNULL, check=True)
        assert export.returncode == 0
    finally:
        subprocess.run(["podman", "rm", container], stdout=subprocess.DEVNULL, check=True)
