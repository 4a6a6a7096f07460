"""`allwheel build`: all of a source's jobs, in turn, on this machine."""

import hashlib
import json
import secrets
import shutil
import tempfile
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

from pydantic import ValidationError

from allwheel._driver.protocol import Finding
from allwheel._errors import InputError
from allwheel._fetch.index_settings import with_configured_indexes
from allwheel._fetch.published import PublishedWheels
from allwheel._model.origin import Origin
from allwheel._model.report import Report, is_built_as_pinned
from allwheel._model.settings import BuilderSettings, load_settings
from allwheel._model.target import Target, wheel_covers
from allwheel._pipeline.inputs import Job, note, standalone_request
from allwheel._pipeline.job import place_files, run_job
from allwheel._pipeline.results import file_facts
from allwheel._runners import Runner, choose_runner
from allwheel._runners.monitor import Listener
from allwheel._source.config.cibuildwheel_config import ignored_variables
from allwheel._source.packing.folder import pack_source
from allwheel._source.packing.workloads import take_workload
from allwheel._source.planner import Capabilities, choose_levels, plan_build, runnable_levels

_RANDOM_DIGITS = 6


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
    origin: Origin | None = None,
    adjust: Callable[[Job], Job] = replace,
) -> list[Report]:
    """Builds a source. As on the farm, `output` gets the wheels only if every job passed.

    With `reuse`, the wheels get a build tag that stands for their inputs, and a build that is in
    `output` already is not made again. `adjust` has the last word on each planned job.
    """
    # The packages that a file lists beside this one come from the file's own indexes.
    needs_other_packages = given.get("benchmark-requires") or given.get("pins")
    indexes = published.index_settings if published and needs_other_packages else None
    settings = with_configured_indexes(load_settings(), indexes)

    with tempfile.TemporaryDirectory(prefix="allwheel-", ignore_cleanup_errors=True) as folder:
        scratch = Path(folder)
        packed = pack_source(source, scratch, given)
        workload, given = take_workload(
            packed.options, scratch, settings.source_limits, lambda text: listener(note(text))
        )
        jobs = _plan_jobs(packed.archive, given, settings, is_own_folder or Path(source).is_dir())
        jobs = [job.with_workload(workload, settings, scratch) for job in jobs]
        require_writable(output)
        runner = choose_runner(runner_choice, settings)
        if published:
            jobs = [_with_reference(job, published, runner) for job in jobs]
        if reuse:
            digest = digest_of_inputs(jobs, packed.archive, runner, settings)
            if earlier := _earlier_build(
                output, digest, jobs, lambda job: image_id_of(job, runner, settings, listener)
            ):
                listener(note(f"The same build is in {output}. --rebuild makes it again."))
                return earlier
            # The random part ensures that a file name never gets a second content.
            tag = digest + secrets.token_hex(_RANDOM_DIGITS // 2)
            jobs = [replace(job, build_tag=tag) for job in jobs]
        finished = scratch / "finished"
        reports: list[Report] = []
        for number, planned in enumerate(jobs):
            job = sharing_wheel(adjust(replace(planned, origin=origin)), reports, finished)
            action = f"Testing {job.wheel.name} on" if job.wheel else "Building for"
            place = f"Python {job.target.python}, {job.target.arch}, in {runner.description}"
            listener(note(f"{action} {place}."))
            workdir = scratch / str(number)
            result = run_job(job, runner, settings, workdir, finished, listener, threading.Event())
            reports.append(result.report)
            shutil.rmtree(workdir, ignore_errors=True)
        _move_to_output(finished, output)
    return reports


def _plan_jobs(
    archive: Path, given: Mapping[str, object], settings: BuilderSettings, is_own_source: bool
) -> list[Job]:
    runnable = runnable_levels(settings)
    with plan_build(archive, given, Capabilities.of_this_machine(settings)) as plan:
        jobs = [
            Job(
                archive,
                replace(each, may_find_tests_on_host=True) if is_own_source else each,
                target,
                choose_levels(each.options, target.arch, runnable),
                project_name=plan.project.name,
                build_targets=tuple(plan.jobs),
                ignored=ignored_variables(),
            )
            for target, each in plan.jobs.items()
        ]
    first, *later = jobs
    return [replace(first, later_jobs={job.target: job.configuration for job in later}), *later]


def _with_reference(job: Job, published: PublishedWheels, runner: Runner) -> Job:
    libc_minor = runner.libc_minor(job.configuration, job.target.arch)
    return replace(job, reference=published.reference_for(job.target, libc_minor))


def sharing_wheel(job: Job, earlier: list[Report], finished: Path) -> Job:
    """If an earlier job's wheel covers this Python, the job only tests it. A hold carries over."""
    for report in earlier:
        name = report.wheel.filename
        if report.arch == job.target.arch and wheel_covers(name, job.target.python):
            standing = (each for each in report.findings if each.stands)
            held = tuple(Finding(each.code, each.subject, each.message) for each in standing)
            return replace(job, wheel=finished / name, findings=held)
    return job


def image_id_of(job: Job, runner: Runner, settings: BuilderSettings, listener: Listener) -> str:
    """This pulls the image if the machine lacks it."""
    with (
        standalone_request(job.configuration, job.target, settings, listener) as request,
        runner.session(request) as session,
    ):
        return session.image_id


def digest_of_inputs(
    jobs: Sequence[Job], source: Path | None, runner: Runner, settings: BuilderSettings
) -> str:
    """The start of a build tag. Pins are left out: a report tells if a changed one matters."""
    inputs: list[object] = [version("allwheel"), runner.inherited_variables()]
    files = [source, settings.constraints]
    for job in jobs:
        configuration = job.with_options(rebuild=False, pins=()).configuration
        image = runner.image_for(configuration, job.target.arch)
        levels = [[level.name, level in job.levels.untested] for level in job.levels.shipped]
        inputs.append([job.target.identifier, image, levels, configuration.set_values()])
        files += [job.reference, job.workload]
    inputs += [file and file_facts(file).sha256 for file in files]
    digest = hashlib.sha256(json.dumps(inputs, sort_keys=True).encode()).hexdigest()
    # A build tag starts with a number, and any tag outranks a published wheel that has none.
    return f"1x{digest[:12]}"


def _earlier_build(
    output: Path, digest: str, jobs: Sequence[Job], image_id_of: Callable[[Job], str]
) -> list[Report]:
    """The reports of the newest build in `output` with the same inputs, pins and images.

    Its wheels must be there as they were tested.
    """
    if jobs[0].options.rebuild:
        return []
    by_tag: dict[str, dict[Target, Report]] = {}
    paths = output.glob(f"*-{digest}*.report.json")
    for path in sorted(paths, key=lambda path: -path.lstat().st_mtime):
        with suppress(OSError, ValidationError):
            report = Report.model_validate_json(path.read_bytes())
            if file_facts(output / report.wheel.filename) == report.wheel:
                tag = path.name.split("-")[2]
                by_tag.setdefault(tag, {})[Target(report.python, report.arch)] = report

    def serves(report: Report | None, job: Job) -> bool:
        if not report or not is_built_as_pinned(report, job.options.pins):
            return False
        return not report.image_id or report.image_id == image_id_of(job)

    for reports in by_tag.values():
        if all(serves(reports.get(job.target), job) for job in jobs):
            return [reports[job.target] for job in jobs]
    return []


def require_writable(output: Path) -> None:
    """Checks the output folder before the build, so that a finished wheel is never lost."""
    try:
        output.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=output).close()
    except OSError as error:
        raise InputError(
            f"Cannot write to {output}: {error.strerror}. Name another folder with -o."
        ) from None


def _move_to_output(finished: Path, output: Path) -> None:
    """If `output` cannot take the files, they go to a folder that outlives the build."""
    try:
        place_files(finished.iterdir(), output)
    except OSError as error:
        kept = finished.replace(tempfile.mkdtemp(prefix="allwheel-wheels-"))
        raise InputError(
            f"Cannot write to {output}: {error.strerror}. "
            f"The build passed: take its files from {kept}."
        ) from None
