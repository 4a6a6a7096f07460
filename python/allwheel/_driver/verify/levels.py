"""The phase verify: tests the final wheel on every level."""

from __future__ import annotations

from ..output import StageError, Step
from ..protocol import (
    REFUSED,
    TESTS_UNUSABLE,
    LoadEvidence,
    Run,
    Verification,
    VerifyInput,
    failure_of,
)
from .command_tests import CommandTests
from .comparing import compare_results
from .emulated_runs import emulate
from .found.judging import FoundTests
from .gpus import reachable_gpus, stand_in_for_driver
from .import_check import ImportCheck
from .reference import Reference
from .setting_up import reporting_unusable_tests
from .wheel import WheelUnderTest


def verify(given: VerifyInput) -> Verification:
    """Runs natively, compares results, then emulates. Levels take turns, as tests may use ports."""
    plan, wheel, step = given.plan, WheelUnderTest(given), Step("verify")
    wheel.activate(step)
    stand_in_for_driver(step, wheel)
    reference = Reference(wheel)
    imports = ImportCheck(wheel, reference)
    found = FoundTests(wheel, reference, given.suite) if given.suite else None
    tests = found or (CommandTests(wheel, reference) if plan.test_command else None)

    native = {}
    names = [level.name for level in plan.levels if level.name in wheel.levels and level.runs]
    for name in sorted(wheel.levels.difference(names)):
        Step("verify", name).say("skipped", "not run: no machine here has this level")
    try:
        with reporting_unusable_tests(), step.running():
            for name in names:
                with Step("verify", name).beginning() as cell:
                    imports.run(cell, name)
                    native[name] = tests.run_natively(cell, name) if tests else Run("imported")
                cell.say("passed", native[name].outcome)
    except StageError as failure:
        # Mending a loud fault would otherwise cost a second build to learn of a silent one.
        try:
            if plan.compare_command and failure.code != TESTS_UNUSABLE:
                compare_results(wheel, reference, names)
        except StageError as difference:
            if difference.code != failure_of("compare-command") and failure.code != REFUSED:
                failure.cause += f"\nBesides, on {difference.step.level}: {difference.cause}"
        raise
    if plan.compare_command:
        with Step("compare").running():
            compare_results(wheel, reference, names)
    return Verification(
        native,
        emulate(wheel, tests, [level for level in plan.levels if level.name in native]),
        LoadEvidence(wheel.emulated_passes, sorted(wheel.loaded_natively)),
        found.judgement() if found else None,
        reachable_gpus(wheel.environ) if plan.workspace.may_use_cuda else [],
        wheel.venv.installed(),
    )
