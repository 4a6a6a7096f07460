"""The step build: a job's wheel, made in the runner or taken from an earlier job, and what its files show."""

import shutil
import tempfile
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from allwheel._driver.protocol import Binary, Facts, Finding, FloorRule
from allwheel._errors import InputError
from allwheel._model.findings import listed
from allwheel._model.manifest import Manifest, read_manifest
from allwheel._model.report import DeviceCode
from allwheel._pipeline.floor import floor_rule, is_allowed
from allwheel._pipeline.inputs import Attempt
from allwheel._runners.plans import build_plan
from allwheel._source.packing.workloads import unpack_workload
from allwheel._source.planner import LevelChoice
from allwheel._wheel.assemble import assemble, write_symbols
from allwheel._wheel.audit import Audited, audit
from allwheel._wheel.comparison import WheelFacts, compare
from allwheel._wheel.compilers import older_compiler
from allwheel._wheel.contents import missing_parts
from allwheel._wheel.handover import Handover, open_handover, unusable

_PYPI_LIMIT = 100 * 2**20


@dataclass(frozen=True)
class Product:
    """The final wheel, and what is known of it before any test."""

    wheel: Path
    manifest: Manifest
    facts: Facts | None = None
    """None for a wheel that an earlier job built."""
    symbols: Path | None = None
    audited: Sequence[Audited] = ()
    device_code: DeviceCode | None = None


def build(attempt: Attempt) -> Product:
    job, monitor = attempt.job, attempt.monitor
    if job.wheel:
        product = _built_earlier(job.wheel, job.levels)
        monitor.emit("passed", "prepare")
    else:
        product = _built_now(attempt)
    binaries = product.manifest.binaries
    with monitor.running("audit"), zipfile.ZipFile(product.wheel) as archive:
        audited = audit(archive, binaries, monitor.check)
        device_code = attempt.cuda.measure(product.wheel, job.target.arch, binaries, monitor.check)
        monitor.report(*_differences(attempt, product), *attempt.cuda.findings(device_code))
        monitor.report(*_remarks(product.wheel, [] if job.builds_on_published else binaries))
    return replace(product, audited=audited, device_code=device_code)


def _built_earlier(wheel: Path, levels: LevelChoice) -> Product:
    with zipfile.ZipFile(wheel) as archive:
        manifest = read_manifest(archive)
    if not manifest or not set(manifest.levels) <= {level.name for level in levels.shipped}:
        raise InputError(f"{wheel.name} was not built for this job's levels. Build it again.")
    return Product(wheel, manifest)


def _built_now(attempt: Attempt) -> Product:
    job, project, settings, workdir = (
        attempt.job,
        attempt.project,
        attempt.settings,
        attempt.request.workdir,
    )
    rule = floor_rule(job.configuration.options, job.levels, job.reference, attempt.monitor.check)
    sealed_inputs = workdir / "sealed_inputs"
    sealed_inputs.mkdir()
    if job.workload:
        workload = unpack_workload(job.workload, workdir / "workload", settings.source_limits)
        workload.rename(sealed_inputs / attempt.plan.workspace.workload.name)
    plan = build_plan(
        attempt.request, attempt.plan, project, rule, sealed_inputs, job.reference, settings
    )
    path = attempt.session.build(plan, sealed_inputs, job.reference)
    with attempt.monitor.running("assemble"), open_handover(path, settings.wheel_limit) as handover:
        manifest = _manifest(handover, job.levels, rule)
        expected = (project.name, project.version)
        wheel = assemble(
            handover,
            manifest,
            workdir,
            target=job.target,
            build_tag=job.build_tag,
            expected=expected,
            keep_sboms=job.builds_on_published,
        )
        product = Product(wheel, manifest, handover.facts, write_symbols(handover, wheel))
    path.unlink()
    return product


def _differences(attempt: Attempt, product: Product) -> Iterator[Finding]:
    job = attempt.job
    yield from missing_parts(product.wheel, job.configuration.options.must_contain, job.target.arch)
    if job.reference:
        yield from compare(WheelFacts.read(product.wheel), WheelFacts.read(job.reference))
    if job.reference and product.facts and not product.facts.gain_over_published:
        yield from older_compiler(product.wheel, job.reference, job.target.arch)


def _remarks(wheel: Path, binaries: list[Binary]) -> Iterator[Finding]:
    if unseen := [
        binary.path for binary in binaries if not binary.seen_by_shim and binary.kind != "grafted"
    ]:
        message = (
            "The compiler shim never saw these binaries being built, so they have no levels:"
            f" {listed(unseen)}. They are prebuilt, or the build calls its compiler by an absolute"
            " path."
        )
        yield Finding("unseen-binary", "", message)
    if wheel.stat().st_size > 0.8 * _PYPI_LIMIT:
        message = (
            f"The wheel has {wheel.stat().st_size / 2**20:.0f} MB, and PyPI's usual limit is 100"
            " MB. Ship fewer levels, or let benchmark-command choose them."
        )
        yield Finding("large-wheel", "", message)


def _manifest(handover: Handover, choice: LevelChoice, rule: FloorRule | None) -> Manifest:
    levels = [level.name for level in choice.shipped if level.name in handover.facts.flags]
    floor = handover.facts.floor
    if floor and not is_allowed(floor, rule):
        raise unusable("it starts at a higher level than it may")
    lowest = floor.level if floor else choice.shipped[0].name
    if levels != list(handover.facts.flags) or levels[0] != lowest:
        raise unusable("it has other levels than were asked for")
    for binary in handover.facts.binaries:
        is_whole = binary.level in levels and list(binary.variants) in ([], levels)
        if not is_whole or not {binary.path, *binary.variants.values()} <= handover.files.keys():
            raise unusable(f"it lacks a part of {binary.path!r}")
    not_run = [level.name for level in choice.untested]
    return Manifest(
        levels=levels, levels_not_run=not_run, floor=floor, binaries=handover.facts.binaries
    )


def place_files(files: Iterable[Path], output: Path) -> None:
    """Copies files into `output`. None has its final name until all are whole, and no report comes before its wheel."""
    # A report's name starts with its wheel's, so it sorts after it.
    ordered = sorted(files, key=lambda file: file.name)
    with tempfile.TemporaryDirectory(dir=output, prefix=".unfinished-") as folder:
        for file in ordered:
            try:
                Path(folder, file.name).hardlink_to(file)
            except OSError:
                shutil.copyfile(file, Path(folder, file.name))
        for file in ordered:
            Path(folder, file.name).replace(output / file.name)
