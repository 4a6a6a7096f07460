"""Runs one job, for the command line and for a farm's worker alike."""

import shutil
import tempfile
import threading
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from allwheel._driver.protocol import (
    NVCC,
    Finding,
)
from allwheel._errors import BuildError
from allwheel._model.remarks import describe_ignored, describe_recipe
from allwheel._model.report import Report
from allwheel._model.settings import BuilderSettings
from allwheel._pipeline.advice import Adviser, packages_asked_for
from allwheel._pipeline.evidence import NO_EVIDENCE
from allwheel._pipeline.inputs import Attempt, Job
from allwheel._pipeline.preflight import check_ahead, ignored_settings
from allwheel._pipeline.product import Product, build
from allwheel._pipeline.published import (
    following_published,
    next_try,
    say_to_keep_published,
    with_readable_reference,
    with_todays_tools,
)
from allwheel._pipeline.results import make_report, stop_if_refused
from allwheel._pipeline.source_checks import ready_source
from allwheel._pipeline.tuned import require_proven_winner, without_winner
from allwheel._pipeline.verification import verify
from allwheel._runners.base import Request, Runner
from allwheel._runners.monitor import Listener, Monitor
from allwheel._runners.plans import verify_plan
from allwheel._source.mentions import mentioned_requirements
from allwheel._source.project import Project, read_project


@dataclass(frozen=True)
class JobResult:
    """The files that a job delivered, and its report."""

    wheel: Path
    report: Report
    report_path: Path
    symbols: Path | None = None


def run_job(
    job: Job,
    runner: Runner,
    settings: BuilderSettings,
    workdir: Path,
    output: Path,
    listener: Listener,
    cancel: threading.Event,
) -> JobResult:
    """Builds and tests a wheel. Nothing reaches `output` unless the wheel is fit or held.

    `workdir` is the caller's to remove.
    """
    first = job = following_published(with_readable_reference(job, settings.wheel_limit))
    if job.reference and not job.wheel and not job.options.tools_date:
        job = with_todays_tools(
            job, "the index gives no upload time for the published wheel, or tools-date is empty"
        )
    adviser = Adviser(listener, job.configuration, on_host=not runner.is_isolated)
    monitor = Monitor(adviser, settings, cancel, job.target.arch)
    workdir = workdir.resolve() / "job"
    while True:
        try:
            product, report = _attempt(job, runner, settings, workdir, adviser, monitor)
        except BuildError as error:
            if not (again := without_winner(job, error, monitor) or next_try(job, error)):
                if job.reference and error.stage in ("prepare", "compile"):
                    say_to_keep_published(error, first, job)
                raise
            job, note = again
            monitor.emit("note", "prepare", text=note)
            adviser.configuration = job.configuration
            shutil.rmtree(workdir, ignore_errors=True)
        else:
            return _deliver(job, product, monitor.redact.in_report(report), workdir, output)


def _attempt(
    job: Job,
    runner: Runner,
    settings: BuilderSettings,
    workdir: Path,
    adviser: Adviser,
    monitor: Monitor,
) -> tuple[Product, Report]:
    """The job's three steps, from a clean start: build, verify and report."""
    configuration, targets = job.configuration, job.build_targets or (job.target,)
    workdir.mkdir(parents=True)
    monitor.emit("started", "prepare")
    monitor.findings = list(job.findings)
    project = _unpack_project(job, workdir / "source", settings)
    state = ready_source(project)
    for note in (*describe_recipe(configuration.applied_recipe), *state.notes):
        monitor.emit("note", "prepare", text=note)
    private = _private_wheels(job, project, monitor)
    request = Request(configuration, job.target, job.project_name, workdir, monitor, private)
    check_ahead(project, runner, request, job.later_jobs)

    with adviser.explaining_failure(), runner.session(request) as session:
        plan = verify_plan(request, session, job.levels, settings, project)
        wants_nvcc = NVCC in packages_asked_for(configuration)
        workspace = replace(
            plan.workspace,
            variables={**plan.workspace.variables, **job.variables},
            may_use_cuda=wants_nvcc or any(project.root.rglob("*.cu")),
            install_nvcc=wants_nvcc and runner.is_isolated,
        )
        plan = replace(plan, workspace=workspace)
        attempt = Attempt(job, project, request, settings, session, plan)
        ignored = {**job.ignored, **ignored_settings(project, request, session.image, targets)}
        # The report has these too, but a build that fails for lack of one has no report.
        for line in describe_ignored(configuration.ignored_cibuildwheel_keys, ignored):
            monitor.emit("note", "prepare", text=line)
        if job.options.before_all and not workspace.before_all:
            message = "The host runner left out the project's before-all."
            monitor.report(Finding("step-left-out", "before-all", message))
        session.stage(project.root, workspace)
        with state.explaining_failure():
            product = build(attempt)
        if not job.builds_on_published:
            monitor.report(*state.findings(product.wheel, job.options.environment))
        stop_if_refused(attempt, "audit")
        evidence = verify(attempt, product) if job.is_tested else NO_EVIDENCE
    report = make_report(attempt, product, evidence, runner, ignored)
    if job.is_tested:
        require_proven_winner(report)
    return product, report


def _unpack_project(job: Job, folder: Path, settings: BuilderSettings) -> Project:
    options, root = job.options, job.unpack(folder, settings)
    given = {"package-dir": options.package_dir, "name": options.name, "version": options.version}
    project = read_project(root, given, cibuildwheel={} if job.is_release else None)
    for name, text in project.missing_files.items():
        (root / project.package_dir / name).write_text(text, encoding="utf-8")
    return project


def _private_wheels(job: Job, project: Project, monitor: Monitor) -> Mapping[str, Path | None]:
    if not job.private_wheels:
        return {}
    wheels = job.private_wheels(mentioned_requirements(project.root, [repr(job.options)]))
    for name, wheel in sorted(wheels.items()):
        answer = f"only {wheel.name} supplies it" if wheel else "this job cannot install it"
        monitor.emit("note", "prepare", text=f"{name} is a private name, so {answer}.")
    return wheels


def _deliver(job: Job, product: Product, report: Report, workdir: Path, output: Path) -> JobResult:
    output.mkdir(parents=True, exist_ok=True)
    # Of the jobs that share a wheel, the one that built it has the report without a suffix.
    suffix = f".python{job.target.python}" if job.wheel else ""
    report_file = workdir / f"{product.wheel.name}{suffix}.report.json"
    report_file.write_text(report.model_dump_json(indent=2) + "\n")
    new_wheel = None if job.wheel else product.wheel
    place_files(filter(None, [new_wheel, product.symbols, report_file]), output)
    symbols = output / product.symbols.name if product.symbols else None
    return JobResult(
        job.wheel or output / product.wheel.name, report, output / report_file.name, symbols
    )


def place_files(files: Iterable[Path], output: Path) -> None:
    """Copies files into `output`. None has its final name until all are whole."""
    # A report's name starts with its wheel's, so no report is in place before its wheel.
    ordered = sorted(files, key=lambda file: file.name)
    with tempfile.TemporaryDirectory(dir=output, prefix=".unfinished-") as folder:
        for file in ordered:
            try:
                Path(folder, file.name).hardlink_to(file)
            except OSError:
                shutil.copyfile(file, Path(folder, file.name))
        for file in ordered:
            Path(folder, file.name).replace(output / file.name)
