"""One job: one wheel, for one architecture and one Python. The command line and the farm's workers both call this."""

import shutil
import threading
from dataclasses import dataclass
from pathlib import Path

from allwheel._driver.protocol import (
    DATED_BUILD_FAILED,
    KEEP_PUBLISHED,
    REFERENCE_UNUSABLE,
    Finding,
    failure_of,
)
from allwheel._errors import BuildError
from allwheel._model.report import Report, describe_ignored, describe_recipe
from allwheel._model.settings import BuilderSettings
from allwheel._pipeline.advice import Adviser
from allwheel._pipeline.cuda import cuda_of
from allwheel._pipeline.ignored import ignored_settings
from allwheel._pipeline.inputs import Attempt, Job
from allwheel._pipeline.preflight import check_ahead
from allwheel._pipeline.product import Product, build, place_files
from allwheel._pipeline.published import (
    following_published,
    with_readable_reference,
    with_todays_tools,
    without_reference,
    without_step,
)
from allwheel._pipeline.results import make_report, stop_if_refused
from allwheel._pipeline.source_checks import ready_source
from allwheel._pipeline.verification import verify
from allwheel._runners.base import Request, Runner
from allwheel._runners.monitor import Listener, Monitor
from allwheel._runners.plans import verify_plan
from allwheel._source.archive.unpacking import unpack
from allwheel._source.project import Project, read_project

_PUBLISHERS_STEPS = ("before-all", "before-build")


@dataclass(frozen=True)
class JobResult:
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
    """`workdir` is the caller's to remove. Nothing reaches `output` unless the wheel is fit or held."""
    job = following_published(with_readable_reference(job, settings.wheel_limit))
    if job.reference and not job.wheel and not job.configuration.options.tools_date:
        job = with_todays_tools(
            job, "the index gives no upload time for the published wheel, or tools-date is empty"
        )
    adviser = Adviser(listener, job.configuration, on_host=not runner.is_isolated)
    monitor = Monitor(adviser, settings, cancel, job.target.arch)
    workdir, left_out = workdir.resolve() / "job", list[str]()
    while True:
        try:
            product, report = _try(job, runner, settings, workdir, adviser, monitor)
        except BuildError as error:
            date = job.configuration.options.tools_date[:10]
            if date and error.code == DATED_BUILD_FAILED:
                note = (
                    f"The build failed with the tools of {date}, so it starts again with today's."
                )
                job = with_todays_tools(
                    job, f"those of {date} could not build for Python {job.target.python} here"
                )
            elif job.reference and error.code == REFERENCE_UNUSABLE:
                note = (
                    "The published wheel cannot be installed here, so the build starts again"
                    " without it."
                )
                job = without_reference(job, "it cannot be installed here")
            elif step := _failed_step(job, error):
                note = f"The project's {step} failed, so the build starts again without it."
                job, left_out = without_step(job, step, error.cause), [*left_out, step]
            else:
                if job.reference and error.stage in ("prepare", "compile"):
                    _say_to_keep_published(error, left_out)
                raise
            monitor.emit("note", "prepare", text=note)
            adviser.configuration = job.configuration
            shutil.rmtree(workdir, ignore_errors=True)
        else:
            return _deliver(job, product, monitor.redact.in_report(report), workdir, output)


def _say_to_keep_published(error: BuildError, left_out: list[str]) -> None:
    """Without a step of the publisher's, a failure is to be expected. Otherwise it stays one, for the user to mend."""
    if left_out:
        error.code = KEEP_PUBLISHED
        steps = " and ".join(left_out)
        error.cause = (
            f"keep the published wheel. The project's {steps} failed here, and without that,"
            f" {error.cause}"
        )
    else:
        error.cause += "\nUntil the project builds here, keep the published wheel."


def _failed_step(job: Job, error: BuildError) -> str | None:
    """The publisher's step that failed, if there is a published wheel to judge a build without it."""
    inherited = (step for step in _PUBLISHERS_STEPS if step in job.configuration.inherited_commands)
    return next(
        (step for step in inherited if job.reference and error.code == failure_of(step)), None
    )


def _try(
    job: Job,
    runner: Runner,
    settings: BuilderSettings,
    workdir: Path,
    adviser: Adviser,
    monitor: Monitor,
) -> tuple[Product, Report]:
    """The job's three steps, from a clean start: build, verify and report."""
    options, targets = job.configuration.options, job.build_targets or (job.target,)
    workdir.mkdir(parents=True)
    monitor.emit("started", "prepare")
    monitor.findings = list(job.findings)
    project = _unpack_project(job, workdir / "source", settings)
    state = ready_source(project)
    for note in (*describe_recipe(job.configuration.applied_recipe), *state.notes):
        monitor.emit("note", "prepare", text=note)
    request = Request(job.configuration, job.target, job.project_name, workdir, monitor)
    check_ahead(project, runner, request, job.later_jobs)
    cuda = cuda_of(project.root, job.configuration, job.reference, job.target.arch, monitor.check)

    with adviser.explaining_failure(), runner.session(request) as session:
        plan = verify_plan(request, session, job.levels, settings, project)
        attempt = Attempt(job, project, request, settings, session, cuda.added_to(plan), cuda)
        ignored = {**job.ignored, **ignored_settings(project, request, session.image, targets)}
        # Here too, since a build that fails for lack of one has no summary.
        for line in describe_ignored(job.configuration.ignored_cibuildwheel_keys, ignored):
            monitor.emit("note", "prepare", text=line)
        if options.before_all and not plan.workspace.before_all:
            monitor.report(
                Finding(
                    "step-left-out",
                    "before-all",
                    "The host runner left out the project's before-all.",
                )
            )
        session.stage(project.root, attempt.plan.workspace)
        with state.explaining_failure():
            product = build(attempt)
        adviser.tuning = product.facts.tuning if product.facts else None
        if not job.builds_on_published:
            monitor.report(*state.findings(product.wheel, options.environment))
        stop_if_refused(attempt, "audit")
        evidence = verify(attempt, product)
    return product, make_report(attempt, product, evidence, runner.name, ignored)


def _unpack_project(job: Job, folder: Path, settings: BuilderSettings) -> Project:
    options = job.configuration.options
    root = unpack(job.source, folder, settings.source_limits, options.package_dir)
    project = read_project(
        root, {"package-dir": options.package_dir, "name": options.name, "version": options.version}
    )
    for name, text in project.missing_files.items():
        (root / project.package_dir / name).write_text(text, encoding="utf-8")
    return project


def _deliver(job: Job, product: Product, report: Report, workdir: Path, output: Path) -> JobResult:
    output.mkdir(parents=True, exist_ok=True)
    # The job that built the wheel has the report of its name.
    report_file = (
        workdir
        / f"{product.wheel.name}{f'.python{job.target.python}' if job.wheel else ''}.report.json"
    )
    report_file.write_text(report.model_dump_json(indent=2) + "\n")
    place_files(
        filter(None, [None if job.wheel else product.wheel, product.symbols, report_file]), output
    )
    symbols = output / product.symbols.name if product.symbols else None
    return JobResult(
        job.wheel or output / product.wheel.name, report, output / report_file.name, symbols
    )
