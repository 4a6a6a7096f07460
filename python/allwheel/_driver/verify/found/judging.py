"""Decides what a found test's failure means.

Strangers' suites need servers and luck. So the reference runs them first, and a test counts against
our wheel only if it does worse there, time after time.
"""

from __future__ import annotations

import time
from collections import Counter, defaultdict
from collections.abc import Callable
from fnmatch import fnmatchcase
from functools import partial
from itertools import combinations

from ...output import StageError, Step, report
from ...protocol import Finding, Judgement, Run, SetAside, Suite, listed
from ..emulation.emulator import Emulator, Obstacle
from ..reference import Reference
from ..wheel import WheelUnderTest
from .installing import requirements_left_out
from .repeating import Repeater
from .runs import Harness, Outcomes, Result, file_of

_SUSPECTS_AT_ONCE = 20
_FINDINGS_BY_NAME = 10
_TESTS_PER_BUDGET = 6
"""One test may take this part of the budget."""
_SLACK = 3
"""A level may take this many times as long as the reference was given."""
_NAMES_REPORTED = 200
"""The result must fit in one line of the driver's output."""
_NEVER_PASSED: SetAside = "fails here, and skips on the reference"
_VERBS = {"failed": "fails", "crashed": "crashes", "hung": "hangs", "skipped": "skips"}


class FoundTests:
    """Runs a found suite on each level. Each run raises StageError if the wheel is at fault."""

    def __init__(self, wheel: WheelUnderTest, reference: Reference, suite: Suite) -> None:
        self._wheel = wheel
        self._reference = reference
        self._seconds = wheel.plan.found_test_seconds
        self._test_timeout = self._seconds / _TESTS_PER_BUDGET
        self._harness = Harness(wheel, suite)
        self._expected = Outcomes()
        """How the suite fared on the reference."""
        self._durations: dict[str, float] = {}
        """The tests that each level runs, in order, with their seconds on the reference."""
        self._set_aside: dict[str, SetAside] = {}
        self._passed: dict[str, dict[str, float]] = {}
        """By level, the tests that passed natively, with their seconds."""
        self._obstacle = ""
        """Why no test counts, if none does."""

    def run_natively(self, step: Step, level: str) -> Run:
        wheel = self._wheel
        if not self._obstacle and not self._durations:
            self._run_on_reference(step)
        if self._obstacle:
            return Run("imported")

        def run(level: str, names: list[str]) -> Outcomes:
            return self._harness.run(
                step, wheel.traced(level), names, self._seconds * _SLACK, self._test_timeout * 2
            )

        start = time.monotonic()
        outcomes = run(level, list(self._durations))
        seconds = round(time.monotonic() - start, 2)
        is_loaded, paths = wheel.loaded_level(level), wheel.paths_loaded()
        self._judge(step, run, outcomes)
        passed = outcomes.seconds_of("passed")
        if not passed or not is_loaded:
            return Run("imported", note="no test that passed loads this level's code")
        self._passed[level] = passed
        wheel.loaded_natively |= paths
        skipped = outcomes.seconds_of("skipped")
        return Run("tested", seconds=seconds, passed=len(passed), skipped=len(skipped))

    def _run_on_reference(self, step: Step) -> None:
        variables = self._wheel.forced(self._reference.level)
        with self._reference.installed(step):
            step.say("log", f"Running the tests that were found on {self._reference}.")
            expected = self._harness.run(step, variables, None, self._seconds, self._test_timeout)
        self._expected, self._durations = expected, expected.seconds_of("passed", "skipped")
        errors = []
        for name, result in expected.results.items():
            if name not in self._durations:
                self._set_aside[name] = (
                    "hangs on the reference"
                    if result.outcome == "hung"
                    else "fails on the reference"
                )
                errors.append(_last_line(result))
                if len(errors) <= _SUSPECTS_AT_ONCE:
                    step.say("log", f"Set aside {name}: {errors[-1]}")
        passed = len(expected.seconds_of("passed"))
        step.say("log", f"There, {passed} passed and {len(errors)} did not.")
        if passed:
            return
        if expected.broken_start:
            error = _last_line(expected.broken_start)
            self._obstacle = f"pytest does not start with the reference ({error})"
        elif errors:
            self._obstacle = f"none passes on the reference ({errors[0]})"
        elif expected.results:
            self._obstacle = "all skip themselves"
        else:
            self._obstacle = "pytest finds no test in those files"

    def _judge(
        self, step: Step, run: Callable[[str, list[str]], Outcomes], outcomes: Outcomes
    ) -> None:
        """Repeats what did worse than on the reference, and refuses the wheel for what stays so."""
        failed, skipped, late = self._suspects(step, outcomes)
        repeater = partial(
            Repeater, step, run, self._reference, self._durations, self._seconds * _SLACK
        )
        failed, unrepeated = self._confirm_failures(repeater(), failed)
        skipped, unrepeated_skips = self._confirm_skips(repeater(good=("passed",)), skipped)
        self._set_aside.update(dict.fromkeys(late, "ran out of time here"))
        self._report_unconfirmed(unrepeated + unrepeated_skips + late, str(step.level))

        results = {name: result for name in failed + skipped if (result := outcomes.of(name))}
        place = f"on {step.level}, but not on {self._reference}"
        findings = []
        for code, names in (("test-fails", failed), ("test-skips", skipped)):
            verbs = {name: _VERBS[results[name].outcome] for name in names}
            findings += self._findings(code, verbs, place)
        if outcomes.bad_exit and not self._expected.bad_exit:
            message = f"After the tests, Python {outcomes.bad_exit} {place}."
            findings.append(Finding("crash-at-exit", "", message))
        self._wheel.refuse(step, findings, next((each.text for each in results.values()), ""))

    def _suspects(self, step: Step, outcomes: Outcomes) -> tuple[list[str], list[str], list[str]]:
        """The tests that did worse than on the reference: failed, skipped, and out of time."""
        failed, skipped, late = [], [], []
        is_lowest = step.level == self._wheel.lowest
        for name in self._durations:
            expected, result = self._expected.results[name], outcomes.of(name)
            if not result:
                late += [name] if expected.outcome == "passed" else []
            elif result.outcome in ("passed", expected.outcome):
                continue
            elif result.outcome == "skipped":
                skipped.append(name)
            elif self._accepting("test-fails", name):
                failed.append(name)
            elif result.outcome == "hung" and expected.seconds > self._test_timeout / 10:
                # It may only be slow, on a busy machine.
                late.append(name)
            elif (
                expected.outcome == "skipped"
                and result.outcome != "crashed"
                and (is_lowest or self._set_aside.get(name) == _NEVER_PASSED)
            ):
                # It is for a feature that only our build has, and nothing shows that it can pass.
                self._set_aside[name] = _NEVER_PASSED
            else:
                failed.append(name)
        return failed, skipped, late

    def _confirm_failures(
        self, repeater: Repeater, names: list[str]
    ) -> tuple[list[str], list[str]]:
        """Those that keep failing or are accepted, and those that there was no time to repeat."""
        accepted, doubted = self._split_accepted("test-fails", names)
        self._set_aside.update(dict.fromkeys(accepted, "fails here, which accept-failure allows"))
        for start in range(0, len(doubted), _SUSPECTS_AT_ONCE):
            if guilty := repeater.guilty(doubted[start:][:_SUSPECTS_AT_ONCE]):
                return guilty + accepted, []
        for name in doubted:
            self._set_aside[name] = (
                "fails only sometimes"
                if name in repeater.cleared
                else "failed once here, with no time left to repeat it"
            )
        return accepted, repeater.uncleared(doubted)

    def _confirm_skips(self, repeater: Repeater, names: list[str]) -> tuple[list[str], list[str]]:
        """The same for skips. A missing feature skips many tests, so they are repeated together."""
        accepted, doubted = self._split_accepted("test-skips", names)
        guilty = repeater.guilty(doubted, in_whole_suite=False)
        for name in names:
            self._set_aside[name] = (
                "skips only sometimes" if name in repeater.cleared else "is skipped only here"
            )
        uncleared = repeater.uncleared(doubted)
        return (uncleared + accepted, []) if guilty else (accepted, uncleared)

    def _report_unconfirmed(self, names: list[str], place: str) -> None:
        rest = f"on the reference and did not on {place}, with no time left to repeat it"
        report(*self._findings("test-unconfirmed", dict.fromkeys(names, "passes"), rest))

    def _accepting(self, code: str, name: str) -> str:
        """The pattern of the item of `accept` that names this test, if any does."""
        items = (item.partition(":") for item in self._wheel.plan.accept)
        patterns = (pattern or "*" for each, _, pattern in items if each == code)
        return next((pattern for pattern in patterns if is_accepted(name, pattern)), "")

    def _split_accepted(self, code: str, names: list[str]) -> tuple[list[str], list[str]]:
        """The tests that `accept` names, and the others."""
        accepted, others = list[str](), list[str]()
        for name in names:
            (accepted if self._accepting(code, name) else others).append(name)
        return accepted, others

    def _findings(self, code: str, verbs: dict[str, str], rest: str) -> list[Finding]:
        """One finding for each test in `verbs`, which reads "The test NAME VERB REST".

        Tests that one pattern accepts share a finding, and so do those beyond the first few.
        """
        groups = defaultdict[str, list[str]](list)
        for name in verbs:
            own_subject = name if len(groups) < _FINDINGS_BY_NAME else ""
            groups[self._accepting(code, name) or own_subject].append(name)
        findings = []
        for subject, (first, *others) in groups.items():
            more = f" The same goes for {listed(others, 3)}." if others else ""
            message = f"The test {first} {verbs[first]} {rest}.{more}"
            findings.append(Finding(code, subject, message))
        return findings

    def can_emulate(self, level: str) -> bool:
        return level in self._passed

    def run_emulated(self, emulator: Emulator) -> Run | Obstacle:
        """Runs as many of the level's quick tests as fit."""
        harness, passed = self._harness, self._passed[emulator.level]
        seconds = self._wheel.plan.emulation_seconds
        accepted, quick = self._split_accepted(
            "test-fails", [name for name, took in passed.items() if took < seconds / 500]
        )
        verbs = dict.fromkeys(accepted, "passes")
        report(*self._findings("test-fails", verbs, "natively, and was not emulated"))
        command = harness.command(quick, seconds * 0.4, seconds_to_collect=seconds * 0.2)
        try:
            obstacle = emulator.attempt(command, seconds)
        except StageError as error:
            running = harness.running()
            if error.instruction:
                error.cause = (
                    f"in {running or 'the tests'} "
                    f"(which accept-failure or --no-find-tests would leave out), {error.cause}"
                )
                raise
            # Python died, as it does not on newer CPUs. Outside a test, any test will show that.
            suspects = [name for name in quick if running in (name, file_of(name))] or quick
            self._judge_emulated(emulator, suspects[:1], harness.read(emulator.step, emulator.done))
            return Obstacle("the tests end early on this CPU")
        outcomes = harness.read(emulator.step, emulator.done)
        if obstacle:
            return obstacle
        failed = [name for name in quick if (result := outcomes.of(name)) and result.is_bad]
        self._judge_emulated(emulator, failed, outcomes)
        count = len(outcomes.seconds_of("passed"))
        if not count:
            return Obstacle("no test passed there in time")
        notes = [f"a part of the {len(passed)}"] if count < len(passed) else []
        notes += [f"{len(failed)} failed"] if failed else []
        took = round(emulator.done.seconds, 2)
        return Run("tested", note=", ".join(notes), seconds=took, passed=count)

    def _judge_emulated(self, emulator: Emulator, failed: list[str], outcomes: Outcomes) -> None:
        """Refuses the wheel for tests that the reference passes on the same emulated CPU.

        QEMU is slow and not exact, so a failure there alone shows nothing.
        """
        step, seconds = emulator.step, self._wheel.plan.emulation_seconds

        def run(level: str, names: list[str]) -> Outcomes:
            command = self._harness.command(names, seconds * 0.4)
            return self._harness.read(step, emulator.run(command, seconds, level))

        durations = outcomes.seconds_of("passed", *_VERBS) | dict.fromkeys(failed, 0)
        repeater = Repeater(step, run, self._reference, durations, seconds)
        guilty = repeater.guilty(failed, in_whole_suite=False)
        place = f"an emulated {emulator.cpu}"
        rest = f"on {place}, but not on the real CPU, nor there with {self._reference}"
        findings = self._findings("test-fails", dict.fromkeys(guilty, "fails"), rest)
        first = guilty and outcomes.of(guilty[0])
        self._wheel.refuse(step, findings, first.text if first else "")
        self._report_unconfirmed(repeater.uncleared(failed), place)
        if repeater.cleared:
            message = (
                f"On {place}, these fail only sometimes, or with the reference too: "
                f"{listed(sorted(repeater.cleared), 3)}."
            )
            report(Finding("test-set-aside", emulator.cpu, message))

    def judgement(self) -> Judgement:
        """What the report says of the suite."""
        expected = self._expected
        counts = Counter[SetAside]()
        named = {}
        for name, reason in self._set_aside.items():
            counts[reason] += 1
            if counts[reason] <= _NAMES_REPORTED:
                named[name] = reason
        unloaded = "" if self._passed else "none that passed here loads the wheel's compiled code"
        return Judgement(
            reference=self._reference.kind,
            passed_on_reference=len(expected.seconds_of("passed")),
            beyond_budget=len(expected.collected.difference(expected.results)),
            set_aside=named,
            counts_set_aside=counts,
            not_installed=requirements_left_out(self._wheel),
            obstacle=self._obstacle or unloaded,
            total=len(expected.collected.union(expected.results)),
        )


def is_accepted(name: str, pattern: str) -> bool:
    """Whether a pattern matches any run of a test name's parts, with or without the parameters."""
    parts = name.partition("[")[0].split("::")
    forms = {"::".join(parts[start:end]) for start, end in combinations(range(len(parts) + 1), 2)}
    forms |= {name.split("::", start)[-1] for start in range(len(parts))}
    return pattern in forms or any(fnmatchcase(form, pattern) for form in forms)


def _last_line(result: Result) -> str:
    """The gist of a failure's text."""
    lines = result.text.splitlines() or [result.outcome]
    # pytest marks the lines of an exception so.
    marked = (line[1:] for line in lines if line.startswith("E "))
    return next(marked, " ".join(lines[-2:])).strip()[:200]
