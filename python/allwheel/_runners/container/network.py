"""A job's network, which has no route to a cloud's metadata service and the credentials in it.

An idle container holds the network namespace, and the job's containers join it. Only a third
container, which adds the routes and ends, ever has the right to change it.
"""

from dataclasses import dataclass
from pathlib import Path

from allwheel._model.settings import BuilderSettings
from allwheel._runners.container.starting import container_flags
from allwheel._runners.engine import Engine, complaint

_SCRIPT = Path(__file__).with_name("link_local.py")
_WITH_ANY_PYTHON = (
    'for python in /opt/python/cp3*/bin/python; do exec "$python" -I -S -c "$0"; done'
)
SHARED = "the engine gives them a network that is not their own, such as the host's"


@dataclass(frozen=True)
class JobNetwork:
    """The guarded network of a job, or the reason that it has none."""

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


def guard_network(engine: Engine, settings: BuilderSettings, image: str) -> JobNetwork:
    """Starts the holder and adds the routes. `engine` must be a job's, whose sweep removes it."""
    flags = container_flags(settings, online=True)
    holder = engine.do("run", "--detach", *flags, image, "sleep", "infinity")
    problem = SHARED
    if _has_own_network(engine, holder):
        rights = ("--user=0", "--cap-drop=ALL", "--cap-add=NET_ADMIN")
        script = ("/bin/sh", "-c", _WITH_ANY_PYTHON, _SCRIPT.read_text())
        done = engine.ask("run", "--rm", f"--network=container:{holder}", *rights, image, *script)
        if not done.returncode:
            return JobNetwork(holder)
        problem = f"{engine.name} could not add the routes ({complaint(done).splitlines()[-1]})"
    engine.ask("kill", holder)
    engine.do("rm", "--force", "--volumes", holder)
    return JobNetwork(problem=problem)


def _has_own_network(engine: Engine, container: str) -> bool:
    """Asks the engine: a worker in a container cannot tell the host's network from another."""
    fields = "--format={{.HostConfig.NetworkMode}}|{{.NetworkSettings.SandboxKey}}"
    mode, _, namespace = engine.do("container", "inspect", fields, container).partition("|")
    is_joined = mode.partition(":")[0] in ("host", "container", "ns")
    # Docker's host network can also be named by its id.
    return not is_joined and not namespace.endswith("/default")
