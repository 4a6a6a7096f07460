"""A job's first step: builds the wheel or takes an earlier job's, and examines its files."""

import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from allwheel._driver.protocol import Binary, Facts, Finding, FloorRule, listed
from allwheel._errors import InputError
from allwheel._model.manifest import Manifest, read_manifest
from allwheel._model.report import DeviceCode
from allwheel._pipeline.floor import floor_rule, is_allowed
from allwheel._pipeline.inputs import Attempt, Job
from allwheel._runners.plans import build_plan
from allwheel._source.packing.workloads import unpack_workload
from allwheel._source.planner import LevelChoice
from allwheel._wheel.assemble import assemble, write_symbols
from allwheel._wheel.audit import Audited, audit
from allwheel._wheel.comparison import WheelFacts, compare
from allwheel._wheel.compilers import older_compiler
from allwheel._wheel.contents import missing_parts
from allwheel._wheel.device_code import device_code_in
from allwheel._wheel.handover import Handover, open_handover, unusable

_PYPI_LIMIT = 100 * 2**20
_NOTHING_BUILT = Facts("", 0, {}, [], [], [], {})


@dataclass(frozen=True)
class Product:
    """The final wheel, and what is known of it before any test."""

    wheel: Path
    manifest: Manifest
    facts: Facts = _NOTHING_BUILT
    """What the runner learned. Empty for a wheel that an earlier job built."""
    symbols: Path | None = None
    audited: list[Audited] = field(default_factory=list)
    device_code: DeviceCode | None = None


def build(attempt: Attempt) -> Product:
    """Makes and audits the job's wheel. Its findings go to the monitor."""
    job, monitor = attempt.job, attempt.monitor
    if job.wheel:
        product = _built_earlier(job.wheel, job.levels)
        monitor.emit("passed", "prepare")
    else:
        product = _built_now(attempt)
    binaries = product.manifest.binaries
    with monitor.running("audit"), zipfile.ZipFile(product.wheel) as archive:
        audited = audit(archive, binaries, monitor.check)
        monitor.report(*_differences(job, product))
        device_code = (
            _device_code(attempt, product) if attempt.plan.workspace.may_use_cuda else None
        )
        monitor.report(*_remarks(product.wheel, [] if job.builds_on_published else binaries))
    return replace(product, audited=audited, device_code=device_code)


def _built_earlier(wheel: Path, levels: LevelChoice) -> Product:
    with zipfile.ZipFile(wheel) as archive:
        manifest = read_manifest(archive)
    if not manifest or not set(manifest.levels) <= {level.name for level in levels.shipped}:
        raise InputError(f"{wheel.name} was not built for this job's levels. Build it again.")
    return Product(wheel, manifest)


def _built_now(attempt: Attempt) -> Product:
    job, project, settings = attempt.job, attempt.project, attempt.settings
    workdir = attempt.request.workdir
    rule = floor_rule(job.options, job.levels, job.reference, attempt.monitor.check)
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
        wheel = assemble(
            handover,
            manifest,
            workdir,
            target=job.target,
            build_tag=job.build_tag,
            expected=(project.name, project.version),
            keep_sboms=job.builds_on_published,
        )
        product = Product(wheel, manifest, handover.facts, write_symbols(handover, wheel))
    path.unlink()
    return product


def _differences(job: Job, product: Product) -> Iterator[Finding]:
    """How the wheel differs from what must-contain names, and from the published one."""
    yield from missing_parts(product.wheel, job.options.must_contain, job.target.arch)
    if job.reference:
        yield from compare(WheelFacts.read(product.wheel), WheelFacts.read(job.reference))
        if not (job.wheel or product.facts.gain_over_published):
            yield from older_compiler(product.wheel, job.reference, job.target.arch)


def _device_code(attempt: Attempt, product: Product) -> DeviceCode | None:
    """Measures the wheel's CUDA device code, and reports what only the published wheel has."""
    job, monitor = attempt.job, attempt.monitor
    variants = {each.path: list(each.variants.values()) for each in product.manifest.binaries}
    ours = device_code_in(product.wheel, job.target.arch, variants, monitor.check)
    if job.reference and (
        theirs := device_code_in(job.reference, job.target.arch, {}, monitor.check)
    ):
        monitor.report(*lost_device_code(ours, theirs))
    return ours


def lost_device_code(ours: DeviceCode | None, published: DeviceCode) -> Iterator[Finding]:
    if not ours:
        message = (
            "The published wheel has CUDA device code, and this one has none. "
            "The project's build needs nvcc, as from --system-packages nvcc, "
            "and often a switch in the environment or config-settings option."
        )
        yield Finding("device-code-lost", "", message)
        return
    for architecture in published.architectures:
        if architecture not in ours.architectures:
            message = (
                f"Only the published wheel has device code for {architecture}. "
                "Name it to the project's build, as in CUDAARCHS, and use an nvcc that knows it."
            )
            yield Finding("device-code-lost", architecture, message)


def _remarks(wheel: Path, binaries: list[Binary]) -> Iterator[Finding]:
    unseen = [each.path for each in binaries if not each.seen_by_shim and each.kind != "grafted"]
    if unseen:
        message = (
            "The compiler shim never saw these binaries being built, so they have no levels: "
            f"{listed(unseen)}. "
            "They are prebuilt, or the build calls its compiler by an absolute path."
        )
        yield Finding("unseen-binary", "", message)
    if (size := wheel.stat().st_size) > 0.8 * _PYPI_LIMIT:
        message = (
            f"The wheel has {size / 2**20:.0f} MB, and PyPI's usual limit is 100 MB. "
            "Ship fewer levels, or let benchmark-command choose them."
        )
        yield Finding("large-wheel", "", message)


def _manifest(handover: Handover, choice: LevelChoice, rule: FloorRule | None) -> Manifest:
    """The wheel's manifest, if the runner's result is what the job asked for."""
    facts = handover.facts
    levels = [level.name for level in choice.shipped if level.name in facts.flags]
    floor = facts.floor
    if floor and not is_allowed(floor, rule):
        raise unusable("it starts at a higher level than it may")
    lowest = floor.level if floor else choice.shipped[0].name
    if levels != list(facts.flags) or levels[0] != lowest:
        raise unusable("it has other levels than were asked for")
    for binary in facts.binaries:
        is_whole = binary.level in levels and list(binary.variants) in ([], levels)
        if not is_whole or not {binary.path, *binary.variants.values()} <= handover.files.keys():
            raise unusable(f"it lacks a part of {binary.path!r}")
    not_run = [level.name for level in choice.untested]
    return Manifest(levels=levels, levels_not_run=not_run, floor=floor, binaries=facts.binaries)
