"""What a job needs from a runner."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Protocol

from allwheel._driver.protocol import Plan
from allwheel._model.options import Options
from allwheel._runners.monitor import Monitor


@dataclass(frozen=True)
class Request:
    options: Options
    python: str
    arch: str
    project_name: str | None
    """Selects the cache. Without it, none is used."""
    workdir: Path
    monitor: Monitor


class Session(Protocol):
    """One job's place in a runner."""

    root: str
    project_folder: str
    cache_folder: str
    """Empty for no cache."""
    image: str | None
    image_id: str

    def stage(self, source: Path, plan: Plan) -> None:
        """Takes over the unpacked source."""

    def build(self) -> Path:
        """Returns the driver's bundle, which is not to be trusted."""

    def test(self, inbox: Path, phase: str) -> Any:
        """Installs the wheel in `inbox`, and returns the result of that phase of the driver."""


class Runner(Protocol):
    @property
    def name(self) -> Literal["host", "container"]: ...

    @property
    def description(self) -> str: ...

    def session(self, request: Request) -> AbstractContextManager[Session]: ...

    def remove_leftovers(self) -> None:
        """Removes what an earlier process of the same owner left behind."""
