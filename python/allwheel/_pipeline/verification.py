"""Hands a wheel to the runner for its tests, and weighs the audit against what they showed."""

import shutil
from dataclasses import replace
from pathlib import Path

from allwheel._cpu.levels import Level
from allwheel._driver.protocol import Binary, Delivery, Verification, VerifyPlan
from allwheel._errors import BuildError
from allwheel._model.manifest import from_site_packages
from allwheel._runners.base import Session
from allwheel._runners.toolbox import write_plan
from allwheel._wheel.audit import Finding


def fill_inbox(workdir: Path, plan: VerifyPlan, wheel: Path, binaries: list[Binary]) -> Path:
    inbox = workdir / "inbox"
    inbox.mkdir()
    shutil.copyfile(wheel, inbox / wheel.name)
    write_plan(inbox, Delivery(plan, wheel.name, list(map(_as_installed, binaries))))
    return inbox


def _as_installed(binary: Binary) -> Binary:
    variants = {level: from_site_packages(file) for level, file in binary.variants.items()}
    return replace(binary, path=from_site_packages(binary.path), variants=variants)


def verify(session: Session, inbox: Path, levels: list[Level]) -> Verification:
    """`levels` are those that must have run."""
    result = session.test(inbox, "verify", Verification)
    if not result.native.keys() == result.emulated.keys() == {level.name for level in levels}:
        raise BuildError("the runner's result does not cover every level, so nothing is proven.", stage="verify")
    return result


def weigh_audit(findings: list[Finding], verification: Verification) -> list[str]:
    """Returns warnings. Instructions above the level are legitimate behind a check, which only a run can prove."""
    tested_on_old_cpu = any(run.outcome == "tested" for run in verification.emulated.values())
    has_dispatch = any(each.checks_cpu for each in findings if each.binary.kind != "grafted")
    warnings: dict[str, str] = {}
    for finding in findings:
        if not finding.above:
            continue
        may_be_guarded = finding.checks_cpu or has_dispatch or finding.level.name in finding.binary.guarded_levels
        if not may_be_guarded and not tested_on_old_cpu:
            raise BuildError(
                f"{finding}, and nothing in the wheel checks the CPU. They may come from a prebuilt library, assembly "
                "or a flag on one file: rebuild that, or raise the lowest of the levels. If they are guarded after "
                "all, show it with a test-command that runs under QEMU.",
                stage="audit",
                level=finding.level.name,
            )
        if not may_be_guarded:
            warning = f"{finding}, and nothing in the wheel checks the CPU. The emulated tests never reached them."
        elif not tested_on_old_cpu:
            warning = f"{finding}. They may be guarded, but no tests ran under emulation to show it."
        else:
            continue
        warnings.setdefault(finding.binary.path, warning)
    return list(warnings.values())
