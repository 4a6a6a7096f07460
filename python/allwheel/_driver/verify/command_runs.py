"""Runs test-command on a level, and asks the reference whose fault a failure or a skip is."""

from __future__ import annotations

import shlex

from ..commands import NOT_IN_SOURCE, Done
from ..output import Step
from ..protocol import Finding, LevelPlan, Run
from .setting_up import UnusableTestsError, first_sentence
from .subject import tested
from .verifier import Verifier


def run_test_command(verifier: Verifier, step: Step, level: LevelPlan) -> Run:
    done = verifier.subject.run(
        step, verifier.plan.test_command, verifier.subject.traced(verifier.variables, level.name)
    )
    is_inherited = "test_command" in verifier.plan.fallback
    if done.status:
        raise _command_failure(verifier, step, level, done)
    if is_inherited and level == verifier.plan.levels[0] and not verifier.subject.files_loaded():
        raise UnusableTestsError("test-command never loads the installed wheel's compiled code.")
    verifier.loaded_natively |= verifier.subject.paths_of(verifier.subject.files_loaded())
    if not verifier.require_loaded(step, level, "test-command"):
        return Run("imported", note="test-command loaded only binaries that stay at the baseline")
    _compare_skips(verifier, step, level, done)
    return tested(done)


def _command_failure(verifier: Verifier, step: Step, level: LevelPlan, done: Done) -> Exception:
    failure = verifier.subject.testbed.failure(
        step, "test-command", verifier.plan.test_command, done
    )
    were_left_out = not verifier.subject.files_loaded() or NOT_IN_SOURCE in failure.cause
    is_reference = verifier.reference.kind == "lowest level" and level == verifier.plan.levels[0]
    theirs, name = (
        done if is_reference else _test_reference(verifier, step, done),
        verifier.reference.name,
    )
    if theirs.status is None:
        sentence = f"On {name}, it had neither passed nor failed after {theirs.seconds:.0f} s."
    else:
        sentence = f"It fails on {name} too." if theirs.status else f"It passes on {name}."
    if "test_command" in verifier.plan.fallback:
        summary, is_published = (
            f"{first_sentence(failure)} {sentence}",
            verifier.reference.kind == "published",
        )
        if is_published and theirs.status == 0:
            finding = Finding("test-fails", "test-command", f"On {level.name}, {summary}")
            verifier.subject.refuse(step, [finding], done.tail)
        # Where no wheel is published, a test that ran and failed may show a fault that nobody has seen yet.
        if is_published or (theirs.status and were_left_out):
            return UnusableTestsError(summary)
    failure.cause += "" if is_reference else f"\n{sentence}"
    return failure


def _compare_skips(verifier: Verifier, step: Step, level: LevelPlan, done: Done) -> None:
    """A command's tests have no names here, so its counts are compared."""
    if not tested(done).skipped or verifier.reference.kind != "published":
        return
    if not verifier.on_published:
        on_published = _test_reference(verifier, step, done)
        verifier.on_published = tested(on_published) if on_published.status == 0 else Run("not run")
    theirs, ours = verifier.on_published, tested(done)
    if _lost_to_skips(ours, theirs):
        step.say("log", "More tests skip than on the published wheel, so test-command runs again.")
        variables = {**verifier.variables, "ALLWHEEL_LEVEL": level.name}
        again = tested(verifier.subject.run(step, verifier.plan.test_command, variables))
        if again.passed is None or _lost_to_skips(again, theirs):
            message = (
                f"On {level.name}, test-command passes {ours.passed} tests and skips"
                f" {ours.skipped}. On the published wheel it passes {theirs.passed} and skips"
                f" {theirs.skipped}."
            )
            verifier.subject.refuse(
                step, [Finding("test-skips", "test-command", message)], done.tail
            )


def _test_reference(verifier: Verifier, step: Step, ours: Done) -> Done:
    with verifier.reference.installed(step):
        step.say("log", f"Running test-command on {verifier.reference.name}, to compare.")
        # Its whole output would bury a failure's own at the end of the log.
        output = shlex.quote(str(verifier.subject.testbed.folder / "reference.txt"))
        command = (
            f"(\n{verifier.plan.test_command}\n) >{output} 2>&1; status=$?; tail -n 5 {output};"
            " exit $status"
        )
        seconds = verifier.plan.found_test_seconds + 2 * ours.seconds
        return verifier.subject.run(step, command, verifier.reference.variables, seconds)


def _lost_to_skips(ours: Run, theirs: Run) -> bool:
    return (ours.passed or 0) < (theirs.passed or 0) and (ours.skipped or 0) > (theirs.skipped or 0)
