"""One job: one wheel, for one architecture and one Python. The command line and the farm's workers both call this."""

import platform
import shutil
import threading
import zipfile
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path

from packaging.utils import parse_wheel_filename

from allwheel._cpu.levels import this_cpu
from allwheel._errors import InputError
from allwheel._model.events import Listener
from allwheel._model.manifest import Manifest, read_manifest
from allwheel._model.options import Options
from allwheel._model.report import Report
from allwheel._model.settings import BuilderSettings
from allwheel._pipeline.results import binary_reports, file_facts, level_reports, wheel_warnings
from allwheel._pipeline.verification import verify, weigh_audit
from allwheel._runners.base import Request, Runner, Session
from allwheel._runners.monitor import Monitor
from allwheel._runners.plans import building_plan, testing_plan
from allwheel._source.archives import unpack
from allwheel._source.project import Project, read_project
from allwheel._source.selection import LevelChoice
from allwheel._wheel.assemble import assemble, pack_symbols
from allwheel._wheel.audit import audit
from allwheel._wheel.contents import check_contents
from allwheel._wheel.handover import Bundle, Facts, open_bundle, refusal


@dataclass(frozen=True)
class Job:
    source: Path
    """An archive."""
    options: Options
    python: str
    arch: str
    levels: LevelChoice
    build_tag: str | None = None
    wheel: Path | None = None
    """A wheel from an older Python's job that covers this one too. It is only tested."""
    project_name: str | None = None
    """Selects the project's caches. Without it, none is used."""


@dataclass(frozen=True)
class JobResult:
    wheel: Path
    report: Report
    report_path: Path
    symbols: Path | None = None


@dataclass(frozen=True)
class _Product:
    wheel: Path
    manifest: Manifest
    facts: Facts | None = None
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
    """`workdir` is the caller's to remove. Nothing reaches `output` unless every run passed."""
    workdir = workdir.resolve() / "job"
    workdir.mkdir(parents=True)
    monitor = Monitor(listener, settings, cancel, job.arch)
    monitor.emit("started", "prepare")
    root = unpack(job.source, workdir / "source", settings.source_limits, job.options.package_dir)
    stated = {"package-dir": job.options.package_dir, "name": job.options.name, "version": job.options.version}
    project = read_project(root, stated)
    request = Request(job.options, job.python, job.arch, job.project_name, workdir, monitor)
    source = file_facts(job.source)

    with runner.session(request) as session:
        product = _test_only(job, job.wheel) if job.wheel else None
        levels = _only(job.levels, product.manifest.levels) if product else job.levels
        plan = testing_plan(request, session, levels, settings)
        if job.options.before_all and not plan.before_all:
            note = "The host runner skips the project's before-all, which would change this machine."
            monitor.emit("note", "prepare", text=f"{note} Pass it as --before-all to run it.")
        session.stage(root, building_plan(plan, job.options, project, [source.sha256, session.image_id]))
        if product:
            monitor.emit("passed", "prepare")
        else:
            product = _build(job, project, session, settings, request)
        wheel, binaries = product.wheel, product.manifest.binaries
        with monitor.running("audit"), zipfile.ZipFile(wheel) as archive:
            losses = check_contents(wheel, job.options, job.arch)
            findings = audit(archive, binaries, monitor.check)
        shipped = _only(levels, product.manifest.levels)
        tested = [level for level in shipped.shipped if level not in shipped.untested]
        verification = verify(session, wheel, binaries, workdir, tested)
    audit_warnings = weigh_audit(findings, verification)
    monitor.count_time()

    facts, cpu, is_emulated = product.facts, this_cpu().model, job.arch != platform.machine()
    name, wheel_version, *_ = parse_wheel_filename(wheel.name)
    report = Report(
        allwheel_version=version("allwheel"),
        name=name,
        version=str(wheel_version),
        python=job.python,
        arch=job.arch,
        wheel=file_facts(wheel),
        symbols=file_facts(product.symbols) if product.symbols else None,
        source=source,
        runner=runner.name,
        image=session.image,
        image_id=session.image_id or None,
        cpu=cpu,
        built_under_emulation=is_emulated,
        compilers=facts.compilers if facts else [],
        build_requirements=facts.build_requirements if facts else [],
        options=job.options.to_json(),
        ignored_cibuildwheel_keys=list(job.options.ignored_cibuildwheel_keys),
        levels=level_reports(wheel, product.manifest, facts, verification, cpu, is_emulated),
        levels_left_out=[level.name for level in job.levels.left_out],
        levels_pruned={level: gain for level, gain in facts.gains.items() if level not in facts.flags} if facts else {},
        binaries=binary_reports(binaries, findings),
        tests_ran=bool(job.options.test_command),
        results_compared=bool(job.options.compare_command),
        warnings=[
            *(facts.warnings if facts else []),
            *wheel_warnings(wheel, binaries),
            *losses,
            *audit_warnings,
            *verification.warnings,
        ],
        seconds=monitor.seconds,
    )
    return _deliver(job, product, Report.model_validate(monitor.redact.within(report.model_dump())), output)


def _only(choice: LevelChoice, names: list[str]) -> LevelChoice:
    """Timing may have left some levels out."""
    return replace(choice, shipped=tuple(level for level in choice.shipped if level.name in names))


def _test_only(job: Job, wheel: Path) -> _Product:
    with zipfile.ZipFile(wheel) as archive:
        manifest = read_manifest(archive)
    if not manifest or not set(manifest.levels) <= {level.name for level in job.levels.shipped}:
        raise InputError(f"{wheel.name} was not built for this job's levels. Build it again.")
    return _Product(wheel, manifest)


def _build(job: Job, project: Project, session: Session, settings: BuilderSettings, request: Request) -> _Product:
    bundle_path = session.build()
    with request.monitor.running("assemble"), open_bundle(bundle_path, settings.wheel_limit) as bundle:
        manifest = _manifest(bundle, job.levels)
        expected = (project.name, project.version)
        wheel = assemble(bundle, manifest, request.workdir, arch=job.arch, build_tag=job.build_tag, expected=expected)
        product = _Product(wheel, manifest, bundle.facts, pack_symbols(bundle, wheel))
    bundle_path.unlink()
    return product


def _manifest(bundle: Bundle, choice: LevelChoice) -> Manifest:
    levels = [level.name for level in choice.shipped if level.name in bundle.facts.flags]
    if levels != list(bundle.facts.flags) or levels[0] != choice.shipped[0].name:
        raise refusal("it has other levels than were asked for")
    for binary in bundle.facts.binaries:
        is_whole = binary.level in levels and list(binary.variants) in ([], levels)
        if not is_whole or not {binary.path, *binary.variants.values()} <= bundle.files.keys():
            raise refusal(f"it lacks a part of {binary.path!r}")
    not_run = [level.name for level in choice.untested]
    return Manifest(levels=levels, levels_not_run=not_run, binaries=bundle.facts.binaries)


def _deliver(job: Job, product: _Product, report: Report, output: Path) -> JobResult:
    output.mkdir(parents=True, exist_ok=True)
    # The job that built the wheel has the report of its name.
    report_path = output / f"{product.wheel.name}{f'.python{job.python}' if job.wheel else ''}.report.json"
    report_path.write_text(report.model_dump_json(indent=2) + "\n")
    symbols = place_file(product.symbols, output) if product.symbols else None
    return JobResult(job.wheel or place_file(product.wheel, output), report, report_path, symbols)


def place_file(file: Path, output: Path) -> Path:
    """No half-written file ever has the final name."""
    return Path(shutil.move(file, output / f".{file.name}.part")).replace(output / file.name)
