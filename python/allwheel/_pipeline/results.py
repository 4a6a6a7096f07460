"""A job's last step: joins its product, evidence and findings in a report, with a verdict."""

import hashlib
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

from packaging.utils import parse_wheel_filename

from allwheel._cpu.levels import this_cpu
from allwheel._driver.protocol import KEEP_PUBLISHED, REFUSED, Run, Verification
from allwheel._errors import BuildError
from allwheel._model.findings import verdict_of, weigh
from allwheel._model.report import BinaryReport, FileFacts, LevelReport, Report
from allwheel._model.verdict import findings_in_fields
from allwheel._pipeline.evidence import Evidence
from allwheel._pipeline.inputs import Attempt
from allwheel._pipeline.product import Product
from allwheel._runners import Runner

_NOT_RUN = Run(outcome="not run", note="no machine here has this level")
_REFUSALS_SHOWN = 12


def stop_if_refused(
    attempt: Attempt, stage: str, level: str | None = None, log_tail: str = ""
) -> None:
    """Raises BuildError if a finding so far refuses the wheel."""
    weighed = weigh(attempt.monitor.findings, attempt.job.configuration.acceptances)
    refusals = [each for each in weighed if each.stands and each.effect == "refuse"]
    if not refusals:
        return
    advice = ", so keep the published one" if attempt.job.reference else ""
    lines = [f"the wheel is refused{advice}."]
    lines += map(str, refusals[:_REFUSALS_SHOWN])
    if rest := refusals[_REFUSALS_SHOWN:]:
        flags = " ".join(dict.fromkeys(f"--accept {each.code}" for each in rest))
        lines.append(f"The log has {len(rest)} more. To let all of their kinds pass: {flags}")
    code = KEEP_PUBLISHED if attempt.job.reference else REFUSED
    raise BuildError(
        attempt.monitor.redact("\n".join(lines)),
        stage=stage,
        level=level,
        log_tail=log_tail,
        code=code,
    )


def make_report(
    attempt: Attempt,
    product: Product,
    evidence: Evidence,
    runner: Runner,
    ignored: dict[str, str],
) -> Report:
    """The job's report. Raises BuildError if the wheel is refused."""
    job, monitor, session = attempt.job, attempt.monitor, attempt.session
    stop_if_refused(attempt, "verify")
    monitor.count_time()
    facts, configuration = product.facts, job.configuration
    gpus = [] if evidence.why_no_tests_ran else evidence.verification.gpus
    name, wheel_version, *_ = parse_wheel_filename(product.wheel.name)
    report = Report(
        allwheel_version=version("allwheel"),
        name=name,
        version=str(wheel_version),
        python=job.target.python,
        arch=job.target.arch,
        wheel=file_facts(product.wheel),
        symbols=file_facts(product.symbols) if product.symbols else None,
        source=file_facts(job.source),
        origin=job.origin,
        published=file_facts(job.reference) if job.reference else None,
        runner=runner.name,
        image=session.image,
        image_id=session.image_id or None,
        cpu=this_cpu().model,
        built_under_emulation=job.target.is_emulated,
        compilers=facts.compilers,
        build_requirements=facts.build_requirements,
        test_requirements=evidence.verification.installed,
        system_packages=facts.system_packages,
        options=configuration.to_json(),
        recipe=configuration.applied_recipe,
        ignored_cibuildwheel_keys=list(configuration.ignored_cibuildwheel_keys),
        ignored_settings=ignored,
        targets_not_built=attempt.project.targets_not_built(job.build_targets or (job.target,)),
        levels=list(_level_reports(product, evidence.verification, job.target.is_emulated)),
        floor=product.manifest.floor,
        levels_left_out=[level.name for level in job.levels.left_out],
        levels_pruned={name: gain for name, gain in facts.gains.items() if name not in facts.flags},
        gain_over_published=facts.gain_over_published,
        tuning=monitor.tuning,
        binaries=_binary_reports(product),
        device_code=product.device_code and product.device_code.model_copy(update={"gpus": gpus}),
        tests_ran=not evidence.why_no_tests_ran,
        why_no_tests_ran=evidence.why_no_tests_ran,
        found_tests=evidence.found_tests,
        results_compared=bool(job.options.compare_command),
        warnings=list(dict.fromkeys(each.message for each in monitor.findings)),
        seconds=monitor.seconds,
    )
    findings = weigh([*findings_in_fields(report), *monitor.findings], configuration.acceptances)
    return report.model_copy(update={"findings": findings, "verdict": verdict_of(findings)})


def file_facts(path: Path) -> FileFacts:
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    return FileFacts(filename=path.name, sha256=digest, size=path.stat().st_size)


def _level_reports(
    product: Product, verification: Verification, is_emulated: bool
) -> Iterator[LevelReport]:
    with zipfile.ZipFile(product.wheel) as archive:
        sizes = {member.filename: member.compress_size for member in archive.infolist()}
    cpu = "QEMU" if is_emulated else this_cpu().model
    counted: set[str] = set()
    below: set[str] | None = None
    for level in product.manifest.levels:
        files = {each.variants[level] for each in product.manifest.binaries if each.variants}
        native, emulated = (
            verification.native.get(level),
            verification.emulated.get(level, _NOT_RUN),
        )
        # An emulated import shows less than native tests do, but nothing else speaks of older CPUs.
        was_emulated = is_emulated or emulated.outcome in ("tested", "imported")
        yield LevelReport(
            name=level,
            proof=("emulated" if was_emulated else "native") if native else "not run",
            native=replace(native, cpu=cpu) if native else _NOT_RUN,
            emulated=emulated,
            size=sum(sizes[file] for file in files - counted),
            differs_from_below=None if below is None else files != below,
            flags=product.facts.flags.get(level, []),
            gain=product.facts.gains.get(level),
        )
        counted |= files
        below = files


def _binary_reports(product: Product) -> list[BinaryReport]:
    return [
        BinaryReport(
            path=binary.path,
            kind=binary.kind,
            seen_by_shim=binary.seen_by_shim,
            variants=binary.variants,
            guarded_levels=binary.guarded_levels,
            baseline_reason=binary.baseline_reason,
            features_above_level={
                each.level.name: list(each.above)
                for each in product.audited
                if each.above and each.binary is binary
            },
        )
        for binary in product.manifest.binaries
    ]
