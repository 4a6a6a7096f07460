"""The step report: joins a job's product, evidence and findings, and gives its verdict."""

import hashlib
import zipfile
from collections.abc import Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Literal

from packaging.utils import parse_wheel_filename

from allwheel._cpu.levels import this_cpu
from allwheel._driver.protocol import KEEP_PUBLISHED, REFUSED, Binary, Facts, Run, Verification
from allwheel._errors import BuildError
from allwheel._model.findings import verdict_of, weigh
from allwheel._model.manifest import Manifest
from allwheel._model.report import BinaryReport, FileFacts, LevelReport, Report
from allwheel._model.verdict import findings_in_fields
from allwheel._pipeline.evidence import Evidence
from allwheel._pipeline.inputs import Attempt
from allwheel._pipeline.product import Product
from allwheel._wheel.audit import Audited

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
    lines = [
        "the wheel is refused, so keep the published one."
        if attempt.job.reference
        else "the wheel is refused."
    ]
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
    runner: Literal["host", "container"],
    ignored: dict[str, str],
) -> Report:
    """Raises BuildError if the wheel is refused."""
    job, monitor, session = attempt.job, attempt.monitor, attempt.session
    stop_if_refused(attempt, "verify")
    monitor.count_time()
    facts, cpu, is_emulated = product.facts, this_cpu().model, job.target.is_emulated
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
        published=file_facts(job.reference) if job.reference else None,
        runner=runner,
        image=session.image,
        image_id=session.image_id or None,
        cpu=cpu,
        built_under_emulation=is_emulated,
        compilers=facts.compilers if facts else [],
        build_requirements=facts.build_requirements if facts else [],
        test_requirements=evidence.verification.installed,
        system_packages=facts.system_packages if facts else [],
        options=job.configuration.to_json(),
        recipe=job.configuration.applied_recipe,
        ignored_cibuildwheel_keys=list(job.configuration.ignored_cibuildwheel_keys),
        ignored_settings=ignored,
        targets_not_built=attempt.project.targets_not_built(job.build_targets or (job.target,)),
        levels=level_reports(
            product.wheel, product.manifest, facts, evidence.verification, cpu, is_emulated
        ),
        floor=product.manifest.floor,
        levels_left_out=[level.name for level in job.levels.left_out],
        levels_pruned=(
            {level: gain for level, gain in facts.gains.items() if level not in facts.flags}
            if facts
            else {}
        ),
        gain_over_published=facts.gain_over_published if facts else None,
        tuning=facts.tuning if facts else None,
        binaries=binary_reports(product.manifest.binaries, product.audited),
        device_code=product.device_code and product.device_code.model_copy(update={"gpus": gpus}),
        tests_ran=not evidence.why_no_tests_ran,
        why_no_tests_ran=evidence.why_no_tests_ran,
        found_tests=evidence.found_tests,
        results_compared=bool(job.configuration.options.compare_command),
        warnings=list(dict.fromkeys(each.message for each in monitor.findings)),
        seconds=monitor.seconds,
    )
    findings = weigh(
        [*findings_in_fields(report), *monitor.findings], job.configuration.acceptances
    )
    return report.model_copy(update={"findings": findings, "verdict": verdict_of(findings)})


def file_facts(path: Path) -> FileFacts:
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    return FileFacts(filename=path.name, sha256=digest, size=path.stat().st_size)


def level_reports(
    wheel: Path,
    manifest: Manifest,
    facts: Facts | None,
    verification: Verification,
    cpu: str,
    is_emulated: bool,
) -> list[LevelReport]:
    with zipfile.ZipFile(wheel) as archive:
        sizes = {member.filename: member.compress_size for member in archive.infolist()}
    reports: list[LevelReport] = []
    counted: set[str] = set()
    below: set[str] = set()
    for level in manifest.levels:
        files = {binary.variants[level] for binary in manifest.binaries if binary.variants}
        native, emulated = (
            verification.native.get(level),
            verification.emulated.get(level, _NOT_RUN),
        )
        # An emulated import is weaker evidence than native tests are, but the only kind about older CPUs.
        on_old_cpu = emulated.outcome in ("tested", "imported")
        reports.append(
            LevelReport(
                name=level,
                proof=(
                    "not run"
                    if not native
                    else "emulated"
                    if on_old_cpu or is_emulated
                    else "native"
                ),
                native=replace(native, cpu="QEMU" if is_emulated else cpu) if native else _NOT_RUN,
                emulated=emulated,
                size=sum(sizes[file] for file in files - counted),
                differs_from_below=files != below if reports else None,
                flags=facts.flags[level] if facts else [],
                gain=facts.gains.get(level) if facts else None,
            )
        )
        counted |= files
        below = files
    return reports


def binary_reports(binaries: list[Binary], audited: Sequence[Audited]) -> list[BinaryReport]:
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
                for each in audited
                if each.above and each.binary is binary
            },
        )
        for binary in binaries
    ]
