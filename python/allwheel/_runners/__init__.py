"""Where the driver and the tests execute."""

from allwheel._errors import UnavailableError
from allwheel._model.settings import BuilderSettings
from allwheel._runners.base import Runner
from allwheel._runners.container.runner import ContainerRunner
from allwheel._runners.engine import find_engine
from allwheel._runners.host import HostRunner

__all__ = ["Runner", "choose_runner"]


def choose_runner(choice: str, settings: BuilderSettings, owner: str = "") -> Runner:
    """`choice` is auto, host or container. `owner` marks the containers, so that a restart can find its own."""
    if choice == "host":
        return HostRunner(settings)
    try:
        return ContainerRunner(settings, find_engine(settings), owner)
    except UnavailableError:
        if choice == "auto":
            return HostRunner(settings)
        raise
