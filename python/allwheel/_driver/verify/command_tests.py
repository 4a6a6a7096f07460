"""The tests of the option test-command."""

from __future__ import annotations

import shlex

from ..commands import NOT_IN_SOURCE, Done
from ..output import Step
from ..protocol import Finding, Run
from .emulation.emulator import Emulator, Obstacle
from .reference import Reference
from .setting_up import UnusableTestsError, first_sentence
from .wheel import WheelUnderTest, passing_run


class CommandTests:
    """Runs test-command on each level, and asks the reference whose fault a failure or a skip is.

    `FoundTests` has the same three public methods.
    """

    def __init__(self, wheel: WheelUnderTest, reference: Reference) -> None:
        self._wheel = wheel
        self._reference = reference
        self._command = wheel.plan.test_command
        self._is_inherited = "test_command" in wheel.plan.fallback
        self._on_published: Run | None = None

    def run_natively(self, step: Step, level: str) -> Run:
        wheel = self._wheel
        done = wheel.run(step, self._command, wheel.traced(level))
        if done.status:
            raise self._failure(step, done)
        loaded = wheel.paths_loaded()
        if self._is_inherited and level == wheel.lowest and not loaded:
            raise UnusableTestsError(
                "test-command never loads the installed wheel's compiled code."
            )
        wheel.loaded_natively |= loaded
        wheel.require_loaded(step, level, "test-command")
        if not wheel.loaded_level(level):
            note = "test-command loaded only binaries that stay at the baseline"
            return Run("imported", note=note)
        run = passing_run(done)
        if run.skipped and self._reference.kind == "published":
            self._compare_skips(step, level, done)
        return run

    def can_emulate(self, level: str) -> bool:
        return True

    def run_emulated(self, emulator: Emulator) -> Run | Obstacle:
        obstacle = emulator.attempt(self._command, self._wheel.plan.emulation_seconds)
        return obstacle or passing_run(emulator.done)

    def _failure(self, step: Step, done: Done) -> Exception:
        """The error for a failed run, which says how the reference fares."""
        wheel, reference = self._wheel, self._reference
        failure = wheel.failure(step, "test-command", self._command, done)
        never_ran = not wheel.paths_loaded() or NOT_IN_SOURCE in failure.cause
        is_reference = reference.kind == "lowest level" and step.level == wheel.lowest
        theirs = done if is_reference else self._run_on_reference(step, done)
        if theirs.status is None:
            verdict = (
                f"On {reference}, it had neither passed nor failed after {theirs.seconds:.0f} s."
            )
        elif theirs.status:
            verdict = f"It fails on {reference} too."
        else:
            verdict = f"It passes on {reference}."
        if self._is_inherited:
            summary = f"{first_sentence(failure)} {verdict}"
            is_published = reference.kind == "published"
            if is_published and theirs.status == 0:
                finding = Finding("test-fails", "test-command", f"On {step.level}, {summary}")
                wheel.refuse(step, [finding], done.tail)
            # With no published wheel, a test that ran and failed may show a fault yet unknown.
            if is_published or (theirs.status and never_ran):
                return UnusableTestsError(summary)
        if not is_reference:
            failure.cause += f"\n{verdict}"
        return failure

    def _compare_skips(self, step: Step, level: str, done: Done) -> None:
        """Refuses a wheel that skips what the published one passes. Only the counts are known."""
        wheel = self._wheel
        if not self._on_published:
            published = self._run_on_reference(step, done)
            self._on_published = passing_run(published) if published.status == 0 else Run("not run")
        ours, theirs = passing_run(done), self._on_published
        if not _skips_more(ours, theirs):
            return
        step.say("log", "More tests skip than on the published wheel, so test-command runs again.")
        again = passing_run(wheel.run(step, self._command, wheel.forced(level)))
        if again.passed is None or _skips_more(again, theirs):
            message = (
                f"On {level}, test-command passes {ours.passed} tests and skips {ours.skipped}. "
                f"On the published wheel it passes {theirs.passed} and skips {theirs.skipped}."
            )
            wheel.refuse(step, [Finding("test-skips", "test-command", message)], done.tail)

    def _run_on_reference(self, step: Step, ours: Done) -> Done:
        wheel = self._wheel
        # Its whole output would bury a failure's own at the end of the log.
        output = shlex.quote(f"{wheel.folder}/reference.txt")
        command = (
            f"(\n{self._command}\n) >{output} 2>&1; status=$?; tail -n 5 {output}; exit $status"
        )
        seconds = wheel.plan.found_test_seconds + 2 * ours.seconds
        with self._reference.installed(step):
            step.say("log", f"Running test-command on {self._reference}, to compare.")
            return wheel.run(step, command, wheel.forced(wheel.lowest), seconds=seconds)


def _skips_more(ours: Run, theirs: Run) -> bool:
    return (ours.passed or 0) < (theirs.passed or 0) and (ours.skipped or 0) > (theirs.skipped or 0)
