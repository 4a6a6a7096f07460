"""What the published wheel changes about a job: before it starts, and when a build fails."""

import zipfile
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from elftools.elf.dynamic import DynamicSection
from elftools.elf.elffile import ELFFile

from allwheel._driver.protocol import (
    DATED_BUILD_FAILED,
    KEEP_PUBLISHED,
    REFERENCE_UNUSABLE,
    Finding,
    failure_of,
    is_grafted,
)
from allwheel._errors import BuildError
from allwheel._model.system_packages import provider_of
from allwheel._pipeline.inputs import Job
from allwheel._source.system_needs import bundled_packages
from allwheel._wheel.binaries import read_binaries

# manylinux leaves it to the machine anyway, and auditwheel must go on checking its symbols.
_IN_THE_POLICY = "zlib"
_PUBLISHERS_STEPS = ("before-all", "before-build")


def with_readable_reference(job: Job, size_limit: int) -> Job:
    """Puts aside a published wheel that is damaged or too large, so no later step doubts it."""
    if not job.reference:
        return job
    try:
        with zipfile.ZipFile(job.reference) as archive:
            if sum(member.file_size for member in archive.infolist()) > size_limit:
                problem = "it unpacks to more than ALLWHEEL_WHEEL_LIMIT"
            else:
                problem = "it is damaged" if archive.testzip() else ""
    except (zipfile.BadZipFile, zlib.error, NotImplementedError, RuntimeError, EOFError):
        problem = "it is damaged"
    return _without_reference(job, problem) if problem else job


def following_published(job: Job) -> Job:
    """Leaves to the machine the same libraries as the published wheel, such as a driver manager."""
    if not job.reference:
        return job
    outside = dict(_left_to_the_machine(job.reference, job.target.arch))
    if not job.options.exclude_libraries and "exclude-libraries" not in job.configuration.cleared:
        # By the whole soname, as a machine that runs the published wheel may have no other version.
        excluded = (soname for soname, package in outside.items() if package != _IN_THE_POLICY)
        job = job.with_options(exclude_libraries=tuple(sorted(excluded)))
    return _with_system_packages(job, outside.values())


def with_todays_tools(job: Job, reason: str) -> Job:
    """The job without tools-date, and with the finding that says why."""
    message = f"The build used today's tools, since {reason}."
    return job.with_options(tools_date="").with_finding(Finding("undated-tools", "", message))


def next_try(job: Job, error: BuildError) -> tuple[Job, str] | None:
    """The job without what made it fail, and a note that says so. None if the failure is final."""
    date = job.options.tools_date[:10]
    if date and error.code == DATED_BUILD_FAILED:
        reason = f"those of {date} could not build for Python {job.target.python} here"
        note = f"The build failed with the tools of {date}, so it starts again with today's."
        return with_todays_tools(job, reason), note
    if not job.reference:
        return None
    if error.code == REFERENCE_UNUSABLE:
        note = "The published wheel cannot be installed here, so the build starts again without it."
        return _without_reference(job, "it cannot be installed here"), note
    # The published wheel will tell whether a build without the publisher's step is the same.
    for step in _PUBLISHERS_STEPS:
        if step in job.configuration.inherited_commands and error.code == failure_of(step):
            note = f"The project's {step} failed, so the build starts again without it."
            return _without_step(job, step, error.cause), note
    return None


def say_to_keep_published(error: BuildError, first: Job, last: Job) -> None:
    """Adds to a build's final error. Without a step of the publisher's, it was to be expected."""
    kept = last.configuration.inherited_commands
    if left_out := [step for step in first.configuration.inherited_commands if step not in kept]:
        error.code = KEEP_PUBLISHED
        error.cause = (
            f"keep the published wheel. The project's {' and '.join(left_out)} failed here, "
            f"and without that, {error.cause}"
        )
    else:
        error.cause += "\nUntil the project builds here, keep the published wheel."


def _without_reference(job: Job, problem: str) -> Job:
    message = f"Nothing was compared with the published wheel: {problem}."
    return replace(job, reference=None).with_finding(Finding("reference-unusable", "", message))


def _without_step(job: Job, step: str, cause: str) -> Job:
    """The job without the project's before-all or before-build, which failed."""
    others = tuple(each for each in job.configuration.inherited_commands if each != step)
    job = replace(job, configuration=replace(job.configuration, inherited_commands=others))
    job = job.with_options(**{step.replace("-", "_"): ""})
    # The step probably provided the libraries that the published wheel bundles.
    job = _with_system_packages(job, bundled_packages(job.options.must_contain, job.target.arch))
    message = f"The build went without the project's own step: {cause.splitlines()[0]}"
    return job.with_finding(Finding("step-left-out", step, message))


def _with_system_packages(job: Job, needed: Iterable[str]) -> Job:
    """Adds packages that were found to be needed, unless the user has chosen them."""
    configuration = job.configuration
    if job.options.system_packages or "system-packages" in configuration.cleared:
        return job
    found = tuple(sorted({*configuration.found_system_packages, *needed}))
    return replace(job, configuration=replace(configuration, found_system_packages=found))


def _left_to_the_machine(wheel: Path, arch: str) -> Iterator[tuple[str, str]]:
    """The soname and the system package of each known library that a wheel needs and lacks."""
    with zipfile.ZipFile(wheel) as archive:
        inside = {
            Path(name).name.partition(".so")[0] for name in archive.namelist() if ".so" in name
        }
        for name, needed in read_binaries(archive, arch, _needed, list[str]()):
            for soname in needed:
                library = soname.partition(".so")[0]
                package = provider_of("libraries", library.removeprefix("lib"))
                # A library that was copied in is not compiled again, so it needs no headers.
                is_needless = library in inside or (package == _IN_THE_POLICY and is_grafted(name))
                if package and not is_needless:
                    yield soname, package


def _needed(elf: ELFFile) -> list[str]:
    sections = (each for each in elf.iter_sections() if isinstance(each, DynamicSection))
    return [vars(tag)["needed"] for section in sections for tag in section.iter_tags("DT_NEEDED")]
