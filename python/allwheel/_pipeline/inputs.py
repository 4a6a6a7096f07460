"""What a job is given. A local build and a worker both use these."""

import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from allwheel._driver.protocol import Event, Finding, VerifyPlan
from allwheel._model.options import Configuration, Options
from allwheel._model.origin import Origin
from allwheel._model.settings import BuilderSettings
from allwheel._model.target import Target
from allwheel._runners.base import Request, Session
from allwheel._runners.monitor import Listener, Monitor
from allwheel._source.archive.unpacking import unpack
from allwheel._source.packing.folder import folder_in_source
from allwheel._source.packing.workloads import pack_workload
from allwheel._source.planner import LevelChoice
from allwheel._source.project import Project


@dataclass(frozen=True)
class Job:
    """The work for one wheel: one architecture and one Python."""

    source: Path
    """An archive."""
    configuration: Configuration
    target: Target
    levels: LevelChoice
    build_tag: str | None = None
    wheel: Path | None = None
    """A wheel from an older Python's job that covers this one too. It is only tested."""
    reference: Path | None = None
    """The published wheel that ours replaces, if the source's index has one for this target."""
    workload: Path | None = None
    """An archive of the files that benchmark-command runs in. It may be private data."""
    project_name: str | None = None
    """Selects the project's caches. Without it, none is used."""
    build_targets: tuple[Target, ...] = ()
    """Those of all jobs of its build."""
    later_jobs: Mapping[Target, Configuration] = field(default_factory=dict)
    """To be checked before this one compiles."""
    ignored: Mapping[str, str] = field(default_factory=dict)
    """Settings that the caller knows not to be followed, each with its reason."""
    findings: tuple[Finding, ...] = ()
    """What is known before the job starts."""
    origin: Origin | None = None
    is_tested: bool = True
    """False for a wheel that is only compared with an earlier one, and then thrown away."""
    variables: Mapping[str, str] = field(default_factory=dict)
    """For the build and the tests. They can be secrets, so no report has them."""
    private_wheels: Callable[[list[str]], Mapping[str, Path | None]] | None = None
    """Asks a farm which requirements have private names, and fetches its wheel for each."""
    is_release: bool = False
    """cibuildwheel has read the project's configuration for this job, and builds what it leaves."""

    @property
    def options(self) -> Options:
        return self.configuration.options

    @property
    def builds_on_published(self) -> bool:
        """Whether the published wheel is the lowest level."""
        return bool(self.reference) and not self.options.from_source

    def with_options(self, **changes: Any) -> Self:
        options = replace(self.options, **changes)
        return replace(self, configuration=replace(self.configuration, options=options))

    def with_finding(self, finding: Finding) -> Self:
        return replace(self, findings=(*self.findings, finding))

    def with_workload(self, archive: Path | None, settings: BuilderSettings, scratch: Path) -> Self:
        """The job with the user's own archive, or else with the source's folder of that option."""
        if self.options.workload and not archive:
            archive = Path(tempfile.mkdtemp(dir=scratch), "workload.tar.gz")
            with tempfile.TemporaryDirectory(dir=scratch) as unpacked:
                root = self.unpack(Path(unpacked), settings)
                folder = folder_in_source(root, self.options.workload)
                pack_workload(folder, archive, settings.source_limits)
        return replace(self, workload=archive)

    def unpack(self, folder: Path, settings: BuilderSettings) -> Path:
        """Makes a fresh copy of the source, and returns its root."""
        return unpack(self.source, folder, settings.source_limits, self.options.package_dir)


@dataclass(frozen=True)
class Attempt:
    """One try at a job: its unpacked project, staged in a runner."""

    job: Job
    project: Project
    request: Request
    settings: BuilderSettings
    session: Session
    plan: VerifyPlan

    @property
    def monitor(self) -> Monitor:
        return self.request.monitor


@contextmanager
def standalone_request(
    configuration: Configuration, target: Target, settings: BuilderSettings, listener: Listener
) -> Iterator[Request]:
    """A request to a runner outside any job. It has a temporary folder, and no cache."""
    with tempfile.TemporaryDirectory(prefix="allwheel-", ignore_cleanup_errors=True) as folder:
        monitor = Monitor(listener, settings, threading.Event(), target.arch)
        yield Request(configuration, target, None, Path(folder).resolve(), monitor)


def note(text: str) -> Event:
    """Something that the user should see before the work begins."""
    return Event("note", "prepare", text=text)
