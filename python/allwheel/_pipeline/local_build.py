"""`allwheel build`: all of a source's jobs, in turn, on this machine."""

import shutil
import tempfile
import threading
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from allwheel._cpu.levels import this_cpu
from allwheel._driver.protocol import Event, Finding
from allwheel._errors import InputError
from allwheel._fetch.index_settings import with_configured_indexes
from allwheel._fetch.published import PublishedWheels
from allwheel._model.report import Report
from allwheel._model.settings import BuilderSettings, load_settings
from allwheel._model.target import Target, this_python, wheel_covers
from allwheel._pipeline.earlier_builds import new_build_tag, reports_in
from allwheel._pipeline.inputs import Job, libc_minor_for, with_workload
from allwheel._pipeline.job import run_job
from allwheel._pipeline.product import place_files
from allwheel._runners import Runner, choose_runner
from allwheel._runners.base import Request
from allwheel._runners.monitor import Listener, Monitor
from allwheel._source.archive.unpacking import unpack
from allwheel._source.config.cibuildwheel_config import ignored_variables
from allwheel._source.packing.folder import pack_source
from allwheel._source.packing.workloads import take_workload
from allwheel._source.project import read_project
from allwheel._source.selection import choose_levels, choose_pythons, runnable_levels


def build_locally(
    source: str,
    given: Mapping[str, object],
    runner_choice: str,
    output: Path,
    listener: Listener,
    *,
    published: PublishedWheels | None = None,
    reuse: bool = False,
    is_own_folder: bool = False,
) -> list[Report]:
    """As on the farm, `output` gets the wheels only if every job passed.

    With `reuse`, the wheels get a build tag that stands for their inputs, and any that `output` has are not made again.
    """
    # The packages that a file lists beside this one come from the file's own indexes.
    of_file = (
        published.index_settings
        if published and (given.get("benchmark-requires") or given.get("pins"))
        else None
    )
    settings = with_configured_indexes(load_settings(), of_file)

    def note(text: str) -> None:
        listener(Event("note", "prepare", text=text))

    with tempfile.TemporaryDirectory(prefix="allwheel-", ignore_cleanup_errors=True) as folder:
        scratch = Path(folder)
        packed = pack_source(source, scratch, given)
        workload, given = take_workload(packed.options, scratch, settings.source_limits, note)
        jobs = _jobs_of(packed.archive, given, settings, scratch / "source")
        jobs = [with_workload(job, workload, settings, scratch) for job in jobs]
        if is_own_folder or Path(source).is_dir():
            jobs = [
                replace(job, configuration=replace(job.configuration, may_find_tests_on_host=True))
                for job in jobs
            ]
        require_writable(output)
        runner = choose_runner(runner_choice, settings)
        if published:
            jobs = [_with_reference(job, published, runner.name, settings) for job in jobs]
        if reuse:
            tag = new_build_tag(jobs, runner.name, settings)
            jobs = [replace(job, build_tag=tag) for job in jobs]
            if earlier := reports_in(
                output, jobs, partial(_image_id, runner, settings, scratch, listener)
            ):
                note(f"The same build is in {output}. --rebuild makes it again.")
                return earlier
        finished = scratch / "finished"
        reports: list[Report] = []
        for number, planned in enumerate(jobs):
            job = _after(reports, planned, finished)
            action = f"Testing {job.wheel.name} on" if job.wheel else "Building for"
            note(
                f"{action} Python {job.target.python}, {job.target.arch}, in {runner.description}."
            )
            workdir = scratch / str(number)
            result = run_job(job, runner, settings, workdir, finished, listener, threading.Event())
            reports.append(result.report)
            shutil.rmtree(workdir, ignore_errors=True)
        _hand_out(finished, output)
    return reports


def _after(reports: list[Report], job: Job, finished: Path) -> Job:
    """If an earlier job's wheel covers this Python, the job only tests it, and what held it there holds it here."""
    for report in reports:
        if report.arch == job.target.arch and wheel_covers(
            report.wheel.filename, job.target.python
        ):
            held = tuple(
                Finding(each.code, each.subject, each.message)
                for each in report.findings
                if each.stands
            )
            return replace(job, wheel=finished / report.wheel.filename, findings=held)
    return job


def _image_id(
    runner: Runner, settings: BuilderSettings, scratch: Path, listener: Listener, job: Job
) -> str:
    """Of the image that the job would run in, which is pulled if this machine lacks it."""
    monitor = Monitor(listener, settings, threading.Event(), job.target.arch)
    with runner.session(Request(job.configuration, job.target, None, scratch, monitor)) as session:
        return session.image_id


def _hand_out(finished: Path, output: Path) -> None:
    """Moves the finished files to `output`, or else to a folder that outlives the build."""
    try:
        place_files(finished.iterdir(), output)
    except OSError as error:
        kept = finished.replace(tempfile.mkdtemp(prefix="allwheel-wheels-"))
        raise InputError(
            f"Cannot write to {output}: {error.strerror}. The build passed: take its files from"
            f" {kept}."
        ) from None


def _jobs_of(
    archive: Path, given: Mapping[str, object], settings: BuilderSettings, scratch: Path
) -> list[Job]:
    root = unpack(archive, scratch, settings.source_limits, str(given.get("package-dir", "")))
    project = read_project(root, given, settings.recipes)
    common, runnable = project.common_options, runnable_levels(settings)
    jobs = []
    for arch in dict.fromkeys(common.archs or [this_cpu().arch]):
        for python in choose_pythons(project, common, [this_python()]):
            target = Target(python, arch)
            configuration = project.configuration(target)
            levels = choose_levels(configuration.options, arch, runnable)
            jobs.append(Job(archive, configuration, target, levels, project_name=project.name))
    shutil.rmtree(scratch)
    targets, ignored = tuple(job.target for job in jobs), ignored_variables()
    first, *later = (replace(job, build_targets=targets, ignored=ignored) for job in jobs)
    return [replace(first, later_jobs={job.target: job.configuration for job in later}), *later]


def _with_reference(
    job: Job, published: PublishedWheels, runner: str, settings: BuilderSettings
) -> Job:
    return replace(
        job,
        reference=published.reference_for(
            job.target, libc_minor_for(job.configuration, job.target, runner, settings)
        ),
    )


def require_writable(output: Path) -> None:
    """Before the build, so that a finished wheel is never lost."""
    try:
        output.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=output).close()
    except OSError as error:
        raise InputError(
            f"Cannot write to {output}: {error.strerror}. Name another folder with -o."
        ) from None
