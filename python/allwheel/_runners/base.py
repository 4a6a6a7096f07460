"""What a job needs from a runner."""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Protocol, TypeVar

from allwheel._driver.protocol import ApplicationFacts, ApplicationPlan, BuildPlan, Phase, Workspace
from allwheel._model.options import Configuration
from allwheel._model.target import Target
from allwheel._runners.monitor import Monitor

Result = TypeVar("Result")


@dataclass(frozen=True)
class Request:
    """What a runner must know of a job to open a session for it."""

    configuration: Configuration
    target: Target
    project_name: str | None
    """Selects the cache. Without it, none is used."""
    workdir: Path
    monitor: Monitor
    private_wheels: Mapping[str, Path | None] = field(default_factory=dict)
    """Names that no index may supply, each with the wheel to install, if there is one."""


class Session(Protocol):
    """One job's place in a runner."""

    root: str
    project_folder: str
    cache_folder: str
    """Empty for no cache."""
    image: str | None
    image_id: str

    def stage(self, source: Path, workspace: Workspace) -> None:
        """Takes over the unpacked source."""

    def build(self, plan: BuildPlan, sealed_inputs: Path, published: Path | None) -> Path:
        """Builds every level, and takes over the folder `sealed_inputs`.

        Returns the driver's handover, which is not to be trusted.
        """

    def set_up_tests(self, inbox: Path) -> None:
        """Installs the wheel that `inbox` delivers."""

    def test(self, phase: Phase, result: type[Result]) -> Result:
        """Runs that phase of the driver on the installed wheel."""

    def measure(self, plan: ApplicationPlan, sealed_inputs: Path) -> ApplicationFacts:
        """Times an application, in place of building and testing. Takes over `sealed_inputs`."""


class Runner(Protocol):
    """A place to run jobs in. Callers ask what it can do, and never test its name."""

    @property
    def name(self) -> Literal["host", "container"]:
        """As reports and the farm record it."""

    description: str
    is_isolated: bool
    """Whether a job runs in an image, apart from this machine. It may then install packages."""

    def image_for(self, configuration: Configuration, arch: str) -> str:
        """The image that a job would run in. Empty for a runner that uses none."""

    def libc_minor(self, configuration: Configuration, arch: str) -> int:
        """The minor version of the glibc with which a job's wheels must install."""

    def inherited_variables(self) -> dict[str, str]:
        """This machine's variables that reach a job's compilers, and so can change a wheel."""

    def require_target(self, target: Target) -> None:
        """Refuses a target that can never be built here. It starts nothing, so it is quick."""

    def session(self, request: Request) -> AbstractContextManager[Session]:
        """Opens only if the runner has the target's image and Python."""

    def remove_leftovers(self) -> None:
        """Removes what an earlier process of the same owner left behind."""

    def trim_caches(self) -> Iterator[str]:
        """Holds what jobs have left for later ones to its limit. Yields lines for a log."""
