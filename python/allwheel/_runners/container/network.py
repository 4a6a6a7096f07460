"""A job's network, from which a cloud's metadata service, and the machine's credentials in it, cannot be reached.

An idle container holds the network namespace, and the job's containers join it. Only a third container, which adds
the routes and ends, ever has the right to change it.
"""

from dataclasses import dataclass
from pathlib import Path

from allwheel._model.settings import BuilderSettings
from allwheel._runners.container.starting import container_flags
from allwheel._runners.engine import Engine

_SCRIPT = Path(__file__).with_name("link_local.py")
_WITH_ANY_PYTHON = (
    'for python in /opt/python/cp3*/bin/python; do exec "$python" -I -S -c "$0"; done'
)
SHARED = "the engine gives them a network that is not their own, such as the host's"


@dataclass(frozen=True)
class JobNetwork:
    holder: str = ""
    """The container to join. Without one, containers get the engine's network as it is."""
    problem: str = ""
    """Why there is no holder."""

    @property
    def warning(self) -> str:
        return (
            "Jobs can reach link-local addresses, where a cloud keeps the machine's credentials:"
            f" {self.problem}."
        )


def guard_network(
    engine: Engine, settings: BuilderSettings, image: str, flags: list[str]
) -> JobNetwork:
    """`flags` must hold a label by which the holder is swept away."""
    run = ["run", "--pull=never", *flags]
    holder = engine.do(
        *run, "--detach", *container_flags(settings, online=True), image, "sleep", "infinity"
    )
    problem = SHARED
    if _has_own_network(engine, holder):
        run += [
            "--rm",
            f"--network=container:{holder}",
            "--user=0",
            "--cap-drop=ALL",
            "--cap-add=NET_ADMIN",
        ]
        done = engine.ask(*run, image, "/bin/sh", "-c", _WITH_ANY_PYTHON, _SCRIPT.read_text())
        if not done.returncode:
            return JobNetwork(holder)
        said = done.stderr.strip().rpartition("\n")[2][-300:] or f"status {done.returncode}"
        problem = f"{engine.name} could not add the routes ({said})"
    engine.ask("kill", holder)
    engine.do("rm", "--force", "--volumes", holder)
    return JobNetwork(problem=problem)


def _has_own_network(engine: Engine, container: str) -> bool:
    """The engine is asked, since a worker in a container cannot tell the host's network from any other."""
    fields = "--format={{.HostConfig.NetworkMode}}|{{.NetworkSettings.SandboxKey}}"
    mode, _, namespace = engine.do("container", "inspect", fields, container).partition("|")
    # Docker's host network can also be named by its id.
    return mode.partition(":")[0] not in ("host", "container", "ns") and not namespace.endswith(
        "/default"
    )
