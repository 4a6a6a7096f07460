"""What the published wheel changes about a job, before it starts."""

import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from elftools.elf.dynamic import DynamicSection
from elftools.elf.elffile import ELFFile

from allwheel._driver.protocol import Finding, is_grafted
from allwheel._model.system_packages import provider_of
from allwheel._pipeline.inputs import Job
from allwheel._source.system_needs import bundled_packages
from allwheel._wheel.binaries import read_binaries

# manylinux leaves it to the machine anyway, and auditwheel must go on checking its symbols.
_IN_THE_POLICY = "zlib"


def with_readable_reference(job: Job, size_limit: int) -> Job:
    """A published wheel that is damaged or too large is put aside, so nothing later has to doubt it."""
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
    return without_reference(job, problem) if problem else job


def without_reference(job: Job, problem: str) -> Job:
    finding = Finding(
        "reference-unusable", "", f"Nothing was compared with the published wheel: {problem}."
    )
    return replace(job, reference=None, findings=(*job.findings, finding))


def without_step(job: Job, step: str, cause: str) -> Job:
    """The job without the project's before-all or before-build, which failed."""
    configuration, options = job.configuration, job.configuration.options
    found = set(configuration.found_system_packages)
    if not options.system_packages and "system-packages" not in configuration.cleared:
        # The step probably provided them.
        found.update(bundled_packages(options.must_contain, job.target.arch))
    configuration = replace(
        configuration,
        options=(
            replace(options, before_all="")
            if step == "before-all"
            else replace(options, before_build="")
        ),
        inherited_commands=tuple(each for each in configuration.inherited_commands if each != step),
        found_system_packages=tuple(sorted(found)),
    )
    finding = Finding(
        "step-left-out",
        step,
        f"The build went without the project's own step: {cause.splitlines()[0]}",
    )
    return replace(job, configuration=configuration, findings=(*job.findings, finding))


def with_todays_tools(job: Job, reason: str) -> Job:
    """The job without tools-date, and with the finding that says why."""
    configuration = replace(
        job.configuration, options=replace(job.configuration.options, tools_date="")
    )
    finding = Finding("undated-tools", "", f"The build used today's tools, since {reason}.")
    return replace(job, configuration=configuration, findings=(*job.findings, finding))


def following_published(job: Job) -> Job:
    """Leaves to the machine the libraries that the published wheel does. A driver manager, for one, must be its own."""
    configuration, options = job.configuration, job.configuration.options
    outside = dict(_left_to_the_machine(job.reference, job.target.arch)) if job.reference else {}
    found = set(configuration.found_system_packages)
    if not options.system_packages and "system-packages" not in configuration.cleared:
        found.update(outside.values())
    if not options.exclude_libraries and "exclude-libraries" not in configuration.cleared:
        # By the whole soname: a machine that runs the published wheel need not have another version.
        excluded = (soname for soname, package in outside.items() if package != _IN_THE_POLICY)
        options = replace(options, exclude_libraries=tuple(sorted(excluded)))
    configuration = replace(
        configuration, options=options, found_system_packages=tuple(sorted(found))
    )
    return replace(job, configuration=configuration)


def _left_to_the_machine(wheel: Path, arch: str) -> Iterator[tuple[str, str]]:
    """The soname of each library that the table of system packages knows, with its package."""
    with zipfile.ZipFile(wheel) as archive:
        inside = {
            Path(name).name.partition(".so")[0] for name in archive.namelist() if ".so" in name
        }
        for name, needed in read_binaries(archive, arch, _needed, list[str]()):
            for soname in needed:
                library = soname.partition(".so")[0]
                package = (
                    None
                    if library in inside
                    else provider_of("libraries", library.removeprefix("lib"))
                )
                # A library that was copied in is not compiled again, so it needs no headers.
                if package and not (package == _IN_THE_POLICY and is_grafted(name)):
                    yield soname, package


def _needed(elf: ELFFile) -> list[str]:
    sections = (each for each in elf.iter_sections() if isinstance(each, DynamicSection))
    return [vars(tag)["needed"] for section in sections for tag in section.iter_tags("DT_NEEDED")]
