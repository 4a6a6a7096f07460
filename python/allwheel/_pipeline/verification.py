"""The step verify: hands a wheel to the runner for its tests, and weighs the audit against what they showed."""

import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from allwheel._driver.protocol import (
    REFUSED,
    TESTS_UNUSABLE,
    Binary,
    Finding,
    Suite,
    Verification,
    VerifyInput,
    VerifyPlan,
)
from allwheel._errors import BuildError
from allwheel._model.findings import listed
from allwheel._model.manifest import from_site_packages
from allwheel._pipeline.evidence import Evidence, doubted_files, weigh_audit
from allwheel._pipeline.found_tests import Search, search_for_tests
from allwheel._pipeline.inputs import Attempt, Job
from allwheel._pipeline.product import Product
from allwheel._pipeline.results import stop_if_refused
from allwheel._wheel.audit import Audited


def verify(attempt: Attempt, product: Product) -> Evidence:
    job, settings, monitor = attempt.job, attempt.settings, attempt.monitor
    monitor.emit("started", "verify")
    # A floor, or timing, may have left some levels out.
    plan = replace(
        attempt.plan,
        levels=[each for each in attempt.plan.levels if each.name in product.manifest.levels],
    )
    binaries, doubted = product.manifest.binaries, list(product.audited)
    if job.builds_on_published:
        binaries, doubted = _with_publishers_guards(doubted), _beyond_the_published(doubted)
    try:
        search, result = _run_tests(attempt, plan, product.wheel, binaries, doubted)
    except BuildError as error:
        if error.code != TESTS_UNUSABLE:
            raise
        options = ", ".join(name.replace("_", "-") for name in plan.fallback)
        message = (
            f"The tests went without the {options} of the project's cibuildwheel configuration:"
            f" {error.cause}"
        )
        monitor.report(Finding("tests-replaced", "", message))
        search, result = _run_tests(
            attempt, plan.without_inherited_tests(), product.wheel, binaries, doubted
        )
    if (
        not result.native.keys()
        == result.emulated.keys()
        == {level.name for level in plan.levels if level.runs}
    ):
        raise BuildError(
            "the runner's result does not cover every level, so nothing is proven.", stage="verify"
        )
    found = search.report(result.judgement, settings)
    monitor.report(
        *weigh_audit(doubted, list(product.audited), result.sightings),
        *(found.findings() if found else []),
    )
    why_none_ran = search.why_none_ran(result.judgement)
    if not why_none_ran:
        monitor.report(*_untested_levels(result))
    return Evidence(result, found, why_none_ran)


def _run_tests(
    attempt: Attempt, plan: VerifyPlan, wheel: Path, binaries: list[Binary], doubted: list[Audited]
) -> tuple[Search, Verification]:
    search = search_for_tests(attempt, plan, wheel)
    inbox = fill_inbox(
        attempt.request.workdir, plan, wheel, binaries, doubted, suite=search.suite, job=attempt.job
    )
    attempt.session.set_up_tests(inbox)
    try:
        return search, attempt.session.test("verify", Verification)
    except BuildError as error:
        if error.code == REFUSED:
            stop_if_refused(attempt, error.stage, error.level, error.log_tail)
        raise


def _untested_levels(result: Verification) -> Iterator[Finding]:
    """Tests that only skip, or use only what all levels share, say nothing about a level's code."""
    if levels := [
        level for level, run in result.native.items() if run.outcome != "tested" or run.passed == 0
    ]:
        yield Finding("no-tests", "", f"No test that passed uses the code of {listed(levels)}.")


def _is_published(file: Audited) -> bool:
    return file.level.name == file.binary.level


def _beyond_the_published(audited: list[Audited]) -> list[Audited]:
    """The variants that hold instructions above their level which the published binary does not hold too."""
    published = {each.binary.path: each.above.keys() for each in audited if _is_published(each)}
    return [each for each in audited if not each.above.keys() <= published[each.binary.path]]


def _with_publishers_guards(audited: list[Audited]) -> list[Binary]:
    """A published module that is above the lowest level, and cannot ask the CPU, is for its package to load."""
    files = list(filter(_is_published, audited))
    guarded = {each.binary.path for each in files if each.above and not each.checks_cpu}
    if all(each.binary.path in guarded for each in files if each.binary.kind == "module"):
        return [each.binary for each in files]
    return [
        (
            replace(binary, guarded_levels=[binary.level, *binary.guarded_levels])
            if binary.path in guarded
            else binary
        )
        for binary in (each.binary for each in files)
    ]


def fill_inbox(
    workdir: Path,
    plan: VerifyPlan,
    wheel: Path,
    binaries: list[Binary],
    findings: list[Audited],
    *,
    suite: Suite | None = None,
    job: Job | None = None,
) -> Path:
    inbox = workdir / "inbox"
    inbox.mkdir(exist_ok=True)
    shutil.copyfile(wheel, inbox / wheel.name)
    if job and job.reference:
        folder = inbox / plan.workspace.published.name
        folder.mkdir(exist_ok=True)
        shutil.copyfile(job.reference, folder / job.reference.name)
    installed, is_on_published = (
        list(map(_as_installed, binaries)),
        bool(job and job.builds_on_published),
    )
    VerifyInput(plan, wheel.name, installed, doubted_files(findings), suite, is_on_published).save(
        inbox
    )
    return inbox


def _as_installed(binary: Binary) -> Binary:
    variants = {level: from_site_packages(file) for level, file in binary.variants.items()}
    return replace(binary, path=from_site_packages(binary.path), variants=variants)
