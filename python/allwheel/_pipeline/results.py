"""Gathers what a job learned into its report."""

import hashlib
import zipfile
from dataclasses import replace
from pathlib import Path

from allwheel._driver.protocol import Binary, Facts, Run, Verification
from allwheel._model.manifest import Manifest
from allwheel._model.report import BinaryReport, FileFacts, LevelReport
from allwheel._model.wording import listed
from allwheel._wheel.audit import Finding

_NOT_RUN = Run(outcome="not run", note="no machine here has this level")
_PYPI_LIMIT = 100 * 2**20


def file_facts(path: Path) -> FileFacts:
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    return FileFacts(filename=path.name, sha256=digest, size=path.stat().st_size)


def level_reports(
    wheel: Path, manifest: Manifest, facts: Facts | None, verification: Verification, cpu: str, is_emulated: bool
) -> list[LevelReport]:
    with zipfile.ZipFile(wheel) as archive:
        sizes = {member.filename: member.compress_size for member in archive.infolist()}
    reports: list[LevelReport] = []
    counted: set[str] = set()
    below: set[str] = set()
    for level in manifest.levels:
        files = {binary.variants[level] for binary in manifest.binaries if binary.variants}
        native, emulated = verification.native.get(level), verification.emulated.get(level, _NOT_RUN)
        # An emulated import is weaker evidence than native tests are, but the only kind about older CPUs.
        on_old_cpu = emulated.outcome in ("tested", "imported")
        reports.append(
            LevelReport(
                name=level,
                proof="not run" if not native else "emulated" if on_old_cpu or is_emulated else "native",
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


def binary_reports(binaries: list[Binary], findings: list[Finding]) -> list[BinaryReport]:
    return [
        BinaryReport(
            path=binary.path,
            kind=binary.kind,
            seen_by_shim=binary.seen_by_shim,
            variants=binary.variants,
            guarded_levels=binary.guarded_levels,
            baseline_reason=binary.baseline_reason,
            features_above_level={
                each.level.name: list(each.above) for each in findings if each.above and each.binary is binary
            },
        )
        for binary in binaries
    ]


def wheel_warnings(wheel: Path, binaries: list[Binary]) -> list[str]:
    warnings = []
    unseen = [binary.path for binary in binaries if not binary.seen_by_shim and binary.kind != "grafted"]
    if unseen:
        warnings.append(
            f"The compiler shim never saw these binaries being built, so they have no levels: {listed(unseen)}. "
            "They are prebuilt, or the build calls its compiler by an absolute path."
        )
    if wheel.stat().st_size > 0.8 * _PYPI_LIMIT:
        warnings.append(
            f"The wheel has {wheel.stat().st_size / 2**20:.0f} MB, and PyPI's usual limit is 100 MB. "
            "Ship fewer levels, or let benchmark-command choose them."
        )
    return warnings
