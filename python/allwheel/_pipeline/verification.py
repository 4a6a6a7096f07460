"""A job's second step: has the runner test the wheel, and weighs the audit against the tests."""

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
    listed,
)
from allwheel._errors import BuildError
from allwheel._model.found_tests import FoundTests
from allwheel._model.manifest import from_site_packages
from allwheel._model.options import key_of
from allwheel._pipeline.evidence import Evidence, weigh_audit
from allwheel._pipeline.inputs import Attempt, Job
from allwheel._pipeline.product import Product
from allwheel._pipeline.results import stop_if_refused
from allwheel._source.suites.finding import find_suite
from allwheel._wheel.audit import Audited


def verify(attempt: Attempt, product: Product) -> Evidence:
    """Runs the tests on each level. Its findings go to the monitor."""
    monitor = attempt.monitor
    monitor.emit("started", "verify")
    # A floor, or timing, may have left some levels out.
    levels = [each for each in attempt.plan.levels if each.name in product.manifest.levels]
    plan = replace(attempt.plan, levels=levels)
    try:
        return _verify_with(plan, attempt, product)
    except BuildError as error:
        if error.code != TESTS_UNUSABLE:
            raise
        options = ", ".join(map(key_of, plan.fallback))
        message = (
            f"The tests went without the {options} of the project's cibuildwheel configuration: "
            f"{error.cause}"
        )
        monitor.report(Finding("tests-replaced", "", message))
        return _verify_with(plan.without_inherited_tests(), attempt, product)


def _verify_with(plan: VerifyPlan, attempt: Attempt, product: Product) -> Evidence:
    job, monitor = attempt.job, attempt.monitor
    binaries, doubted = product.manifest.binaries, product.audited
    if job.builds_on_published:
        binaries, doubted = _with_publishers_guards(doubted), _beyond_the_published(doubted)
    suite, why_none_ran = search_for_tests(attempt, plan, product.wheel)
    attempt.session.set_up_tests(
        fill_inbox(attempt.request.workdir, plan, product.wheel, binaries, doubted, suite, job)
    )
    try:
        result = attempt.session.test("verify", Verification)
    except BuildError as error:
        if error.code == REFUSED:
            stop_if_refused(attempt, error.stage, error.level, error.log_tail)
        raise
    runnable = {level.name for level in plan.levels if level.runs}
    if not result.native.keys() == result.emulated.keys() == runnable:
        raise BuildError(
            "the runner's result does not cover every level, so nothing is proven.", stage="verify"
        )
    monitor.report(*weigh_audit(doubted, product.audited, result.sightings))
    found = None
    if suite and (judgement := result.judgement):
        seconds = attempt.settings.found_test_seconds
        found = FoundTests(suite=suite, judgement=judgement, seconds=seconds)
        monitor.report(*found.findings())
        if judgement.obstacle:
            why_none_ran = f"tests were found, but {judgement.obstacle}"
    if not why_none_ran:
        monitor.report(*_untested_levels(result))
    return Evidence(result, found, why_none_ran)


def search_for_tests(attempt: Attempt, plan: VerifyPlan, wheel: Path) -> tuple[Suite | None, str]:
    """The found tests to run, or why no tests will run. With a test-command, neither is set."""
    job = attempt.job
    if plan.test_command:
        return None, ""
    if not job.options.find_tests:
        return None, "there is no test-command, and find-tests is off"
    # The runner has taken over the first copy, and the build may have changed it.
    folder = attempt.request.workdir / "searched"
    root = job.unpack(folder, attempt.settings)
    try:
        suite = find_suite(root, job.options.package_dir, wheel)
    except (OSError, ValueError, RuntimeError) as error:
        # Nobody asked us to read these files, so no oddity of theirs may cost the build.
        cause = ascii(error)[:200]
        return None, f"there is no test-command, and the search for tests failed ({cause})"
    finally:
        shutil.rmtree(folder)
    if not suite:
        return None, "there is no test-command, and none were found"
    if not plan.workspace.in_container and not job.configuration.may_find_tests_on_host:
        return None, "tests were found, but the host runs a stranger's tests only with --find-tests"
    return suite, ""


def _untested_levels(result: Verification) -> Iterator[Finding]:
    """Tests that skip, or use only what all levels share, say nothing about a level's code."""
    if levels := [
        level for level, run in result.native.items() if run.outcome != "tested" or run.passed == 0
    ]:
        yield Finding("no-tests", "", f"No test that passed uses the code of {listed(levels)}.")


def _is_published(file: Audited) -> bool:
    return file.level.name == file.binary.level


def _beyond_the_published(audited: list[Audited]) -> list[Audited]:
    """The variants with instructions above their level that the published binary lacks."""
    published = {each.binary.path: each.above.keys() for each in audited if _is_published(each)}
    return [each for each in audited if not each.above.keys() <= published[each.binary.path]]


def _with_publishers_guards(audited: list[Audited]) -> list[Binary]:
    """The binaries, where a published module that needs a newer CPU counts as guarded.

    It cannot ask the CPU, so its package must choose when to load it, unless all modules are so.
    """
    files = list(filter(_is_published, audited))
    guarded = {each.binary.path for each in files if each.above and not each.checks_cpu}
    binaries = [each.binary for each in files]
    if all(each.path in guarded for each in binaries if each.kind == "module"):
        return binaries
    return [
        replace(binary, guarded_levels=[binary.level, *binary.guarded_levels])
        if binary.path in guarded
        else binary
        for binary in binaries
    ]


def fill_inbox(
    workdir: Path,
    plan: VerifyPlan,
    wheel: Path,
    binaries: list[Binary],
    doubted: list[Audited],
    suite: Suite | None = None,
    job: Job | None = None,
) -> Path:
    """Makes the folder that gives the runner a wheel to test. `doubted` files need evidence."""
    inbox = workdir / "inbox"
    inbox.mkdir(exist_ok=True)
    shutil.copyfile(wheel, inbox / wheel.name)
    if job and job.reference:
        folder = inbox / plan.workspace.published.name
        folder.mkdir(exist_ok=True)
        shutil.copyfile(job.reference, folder / job.reference.name)
    installed = list(map(_as_installed, binaries))
    levels = {from_site_packages(each.file): each.level.name for each in doubted if each.above}
    is_on_published = bool(job and job.builds_on_published)
    VerifyInput(plan, wheel.name, installed, levels, suite, is_on_published).save(inbox)
    return inbox


def _as_installed(binary: Binary) -> Binary:
    variants = {level: from_site_packages(file) for level, file in binary.variants.items()}
    return replace(binary, path=from_site_packages(binary.path), variants=variants)
