"""A Docker engine with bridges, in a network of its own that holds a package index and nothing
else.
"""

import os
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from support.dockerd import can_hold_images_in_memory
from support.farm_servers import eventually
from support.needs import missing, need

# From a range that is kept for examples. It exists only inside the engine's namespace.
INDEX_ADDRESS = "192.0.2.1"
_SCRIPT = Path(__file__).parents[1] / "stack/engine.sh"


class Engine:
    def __init__(self, pid, home):
        self._pid = pid
        self.variables = {
            "PATH": os.environ["PATH"],
            "HOME": str(home),
            "PIP_CONFIG_FILE": os.devnull,
        }
        # For clients outside the namespaces.
        self.host = f"unix:///proc/{pid}/root/run/docker.sock"

    def run(self, *command, folder="/", variables=None):
        """Runs it where an operator's shell would be, and returns its standard output."""
        inside = [
            "nsenter",
            f"--target={self._pid}",
            "--net",
            "--mount",
            "--pid",
            "env",
            f"--chdir={folder}",
        ]
        variables = {**self.variables, **(variables or {})}
        done = subprocess.run(
            [*inside, *command],
            env=variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=3600,
        )
        assert not done.returncode, f"{command}\n{done.stdout[-6000:]}\n{done.stderr[-6000:]}"
        return done.stdout


@contextmanager
def isolated_engine(folder, index):
    """It also ends, and leaves nothing, if this process is killed."""
    for program in ("dockerd", "docker", "ip", "iptables", "nsenter", "unshare"):
        need(program)
    if os.geteuid():
        missing("dockerd needs root")
    plugins = folder / ".docker/cli-plugins"
    plugins.mkdir(parents=True)
    (plugins / "docker-compose").symlink_to(need("docker-compose"))

    command = [
        _SCRIPT,
        sys.executable,
        index,
        INDEX_ADDRESS,
        *(["in-memory"] if can_hold_images_in_memory() else []),
    ]
    log = folder / "engine.log"
    with (
        log.open("w") as output,
        subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=output, stderr=output, start_new_session=True
        ) as script,
    ):

        def started():
            assert script.poll() is None, log.read_text()
            return "API listen on" in log.read_text()

        eventually(started, f"dockerd, whose log is {log}")
        pid = psutil.Process(script.pid).children()[0].children()[0].pid
        engine = Engine(pid, folder)
        data = Path(engine.run("docker", "info", "--format={{.DockerRootDir}}").strip())
        # While it is open, no other namespace gets its number.
        network = os.open(f"/proc/{pid}/ns/net", os.O_RDONLY)
        yield engine
    assert not script.returncode, log.read_text()[-2000:]
    assert not data.exists()
    eventually(
        lambda: not _processes_in(network), "the last process in the engine's network to end"
    )
    os.close(network)


def _processes_in(network):
    found = []
    for pid in psutil.pids():
        with suppress(OSError):
            if os.path.samestat(Path(f"/proc/{pid}/ns/net").stat(), os.fstat(network)):
                found.append(pid)
    return found
