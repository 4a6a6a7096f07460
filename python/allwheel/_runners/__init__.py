"""Where the driver runs: on this machine (`host`), or in containers (`container`).

`base` has the interface of both. `plans` and `toolbox` make what goes in, `monitor` reads what
comes out, and `disk` holds jobs and their caches to the limits on disk.
"""

from allwheel._errors import UnavailableError
from allwheel._model.settings import BuilderSettings
from allwheel._runners.base import Runner
from allwheel._runners.container.runner import ContainerRunner
from allwheel._runners.engine import find_engine
from allwheel._runners.host import HostRunner

__all__ = ["Runner", "choose_runner"]


def choose_runner(choice: str, settings: BuilderSettings, owner: str = "") -> Runner:
    """The runner for a `choice` of auto, host or container.

    `owner` labels the containers, so that a worker that restarts can find its own.
    """
    if choice == "host":
        return HostRunner(settings)
    try:
        return ContainerRunner(settings, find_engine(settings), owner)
    except UnavailableError:
        if choice == "auto":
            return HostRunner(settings)
        raise
