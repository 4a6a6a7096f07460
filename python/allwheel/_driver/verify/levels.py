"""Tests the final wheel on every level. A run counts only if that level really loaded."""

from __future__ import annotations

from ..output import StageError, Step
from ..protocol import REFUSED, LevelPlan, LoadEvidence, Run, Verification, VerifyInput, failure_of
from .command_runs import run_test_command
from .comparing import compare_results
from .emulated_runs import emulate
from .gpus import reachable_gpus
from .import_check import check_imports
from .setting_up import UnusableTestsError
from .verifier import Verifier


def verify(delivery: VerifyInput) -> Verification:
    """Levels take turns, since tests may use fixed ports and files."""
    plan, verifier = delivery.plan, Verifier(delivery)
    shipped = [level for level in plan.levels if level.name in verifier.subject.levels]
    levels = [level for level in shipped if level.runs]
    for level in shipped:
        if not level.runs:
            Step("verify", level.name).say("skipped", "not run: no machine here has this level")
    try:
        with Step("verify").running():
            native = {level.name: _run_level(verifier, level) for level in levels}
    except UnusableTestsError as unusable:
        raise unusable.as_request() from None
    except StageError as failure:
        # Mending a loud fault would otherwise cost a second build to learn of a silent one.
        try:
            if plan.compare_command:
                compare_results(verifier, levels)
        except StageError as difference:
            if difference.code != failure_of("compare-command") and failure.code != REFUSED:
                failure.cause += f"\nBesides, on {difference.step.level}: {difference.cause}"
        raise
    if plan.compare_command:
        with Step("compare").running():
            compare_results(verifier, levels)
    emulated = dict(zip((level.name for level in levels), emulate(verifier, levels)))
    sightings, found = (
        LoadEvidence(verifier.witnesses, sorted(verifier.loaded_natively)),
        verifier.found,
    )
    judgement = found.judgement() if found else None
    gpus = reachable_gpus(verifier.variables) if plan.workspace.may_use_cuda else []
    return Verification(
        native, emulated, sightings, judgement, gpus, verifier.subject.testbed.venv.installed()
    )


def _run_level(verifier: Verifier, level: LevelPlan) -> Run:
    with Step("verify", level.name).beginning() as step:
        run = _run_natively(verifier, step, level)
    step.say("passed", run.outcome)
    return run


def _run_natively(verifier: Verifier, step: Step, level: LevelPlan) -> Run:
    check_imports(verifier, step, level)
    if verifier.found:
        run, loaded = verifier.found.run_on(step, level.name, verifier.variables)
        verifier.loaded_natively |= verifier.subject.paths_of(loaded)
        return run
    if not verifier.plan.test_command:
        return Run("imported")
    return run_test_command(verifier, step, level)
