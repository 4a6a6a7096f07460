"""What a job is given beside its source. A local build and a worker both use these."""

import tempfile
from dataclasses import replace
from pathlib import Path

from allwheel._model.options import Configuration
from allwheel._model.settings import BuilderSettings
from allwheel._model.target import Target, libc_minor_of, this_libc_minor
from allwheel._pipeline.job import Job
from allwheel._source.archives import unpack
from allwheel._source.workloads import folder_in_source, pack_workload


def libc_minor_for(configuration: Configuration, target: Target, runner: str, settings: BuilderSettings) -> int:
    """Of the C library with which a reference must install."""
    image = settings.image_for(configuration, target.arch)
    return this_libc_minor() if runner == "host" else libc_minor_of(image)


def with_workload(job: Job, users_own: Path | None, settings: BuilderSettings, scratch: Path) -> Job:
    """The user's own archive, or else one of the source's folder that the option names."""
    options = job.configuration.options
    if users_own or not options.workload:
        return replace(job, workload=users_own)
    archive = Path(tempfile.mkdtemp(dir=scratch), "workload.tar.gz")
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        root = unpack(job.source, Path(folder), settings.source_limits, options.package_dir)
        pack_workload(folder_in_source(root, options.workload), archive, settings.source_limits)
    return replace(job, workload=archive)
