"""What a job is given. A local build and a worker both use these."""

import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from allwheel._driver.protocol import Finding, VerifyPlan
from allwheel._model.options import Configuration
from allwheel._model.settings import BuilderSettings
from allwheel._model.target import Target, libc_minor_of, this_libc_minor
from allwheel._pipeline.cuda import Cuda
from allwheel._runners.base import Request, Session
from allwheel._runners.monitor import Monitor
from allwheel._source.archive.unpacking import unpack
from allwheel._source.packing.folder import folder_in_source
from allwheel._source.packing.workloads import pack_workload
from allwheel._source.project import Project
from allwheel._source.selection import LevelChoice


@dataclass(frozen=True)
class Job:
    source: Path
    """An archive."""
    configuration: Configuration
    target: Target
    levels: LevelChoice
    build_tag: str | None = None
    wheel: Path | None = None
    """A wheel from an older Python's job that covers this one too. It is only tested."""
    reference: Path | None = None
    """The published wheel that ours replaces, if the source came from an index that has one for this target."""
    workload: Path | None = None
    """An archive for `unpack_workload`, of the files that benchmark-command runs in. It may be private data."""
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

    @property
    def builds_on_published(self) -> bool:
        """Whether the published wheel is the lowest level."""
        return bool(self.reference) and not self.configuration.options.from_source


@dataclass(frozen=True)
class Attempt:
    """One try at a job: its unpacked project, staged in a runner."""

    job: Job
    project: Project
    request: Request
    settings: BuilderSettings
    session: Session
    plan: VerifyPlan
    cuda: Cuda

    @property
    def monitor(self) -> Monitor:
        return self.request.monitor


def libc_minor_for(
    configuration: Configuration, target: Target, runner: str, settings: BuilderSettings
) -> int:
    """Of the C library with which a reference must install."""
    image = settings.image_for(configuration, target.arch)
    return this_libc_minor() if runner == "host" else libc_minor_of(image)


def with_workload(
    job: Job, users_own: Path | None, settings: BuilderSettings, scratch: Path
) -> Job:
    """The user's own archive, or else one of the source's folder that the option names."""
    options = job.configuration.options
    if users_own or not options.workload:
        return replace(job, workload=users_own)
    archive = Path(tempfile.mkdtemp(dir=scratch), "workload.tar.gz")
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        root = unpack(job.source, Path(folder), settings.source_limits, options.package_dir)
        pack_workload(folder_in_source(root, options.workload), archive, settings.source_limits)
    return replace(job, workload=archive)
