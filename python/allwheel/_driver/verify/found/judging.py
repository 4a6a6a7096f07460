"""Decides what a found test's failure means. Strangers' suites need servers and luck, so the reference runs first."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from fnmatch import fnmatchcase
from functools import partial

from ...commands import Done
from ...output import StageError, Step, listed, report
from ...protocol import Finding, Judgement, Run, SetAside, Suite
from ..emulation import Emulator, Obstacle
from ..reference import Reference
from ..subject import Subject
from .installing import requirements_left_out
from .repeating import Repeater
from .runs import Harness, Outcomes, Result, file_of

_SUSPECTS_AT_ONCE = 20
_FINDINGS_BY_NAME = 10
_TESTS_PER_BUDGET = 6
"""One test may take this part of the budget."""
_SLACK = 3
"""A level may take this many times as long as the reference was given."""
# The result must fit in one line of the driver's output.
_NAMES_REPORTED = 200
_NEVER_PASSED: SetAside = "fails here, and skips on the reference"
_NOT_REPEATED: SetAside = "failed once here, with no time left to repeat it"
_LEAVING_OUT = "which accept-failure or --no-find-tests would leave out"
_NOT_PASSED = ("skipped", "failed", "crashed", "hung")
_VERBS = {"crashed": "crashes", "hung": "hangs", "skipped": "skips"}


class FoundTests:
    def __init__(self, subject: Subject, suite: Suite, reference: Reference) -> None:
        self._subject = subject
        self._reference = reference
        self._seconds = subject.plan.found_test_seconds
        self._patience = self._seconds / _TESTS_PER_BUDGET
        self._harness = Harness(subject.testbed, suite)
        self._expected = Outcomes()
        self._set_aside: dict[str, SetAside] = {}
        self._passed: dict[str, dict[str, float]] = {}
        self._obstacle = ""

    @property
    def _chosen(self) -> list[str]:
        """The tests of every level."""
        return [name for name, result in self._expected.results.items() if not result.is_bad]

    def _rehearse(self, step: Step) -> None:
        with self._reference.installed(step):
            step.say("log", f"Running the tests that were found on {self._reference.name}.")
            expected = self._harness.run(
                step, self._reference.variables, None, self._seconds, self._patience
            )
        self._expected = expected
        bad = {name: result for name, result in expected.results.items() if result.is_bad}
        for name, result in bad.items():
            self._set_aside[name] = (
                "hangs on the reference" if result.outcome == "hung" else "fails on the reference"
            )
        for name, result in list(bad.items())[:_SUSPECTS_AT_ONCE]:
            step.say("log", f"Set aside {name}: {_last_line(result)}")
        step.say("log", f"There, {expected.count('passed')} passed and {len(bad)} did not.")
        if expected.count("passed"):
            return
        if expected.broken_start:
            self._obstacle = (
                f"pytest does not start with the reference ({_last_line(expected.broken_start)})"
            )
        elif bad:
            self._obstacle = (
                f"none passes on the reference ({_last_line(next(iter(bad.values())))})"
            )
        else:
            self._obstacle = (
                "all skip themselves" if expected.results else "pytest finds no test in those files"
            )

    def run_on(self, step: Step, level: str, variables: Mapping[str, str]) -> tuple[Run, set[str]]:
        """Also returns the wheel's files that the tests loaded. Raises StageError if the wheel is at fault."""
        if not self._obstacle and not self._expected.results:
            self._rehearse(step)
        if self._obstacle:
            return Run("imported"), set()
        start = time.monotonic()
        outcomes = self._run(step, self._subject.traced(variables, level), self._chosen)
        seconds, loaded = time.monotonic() - start, self._subject.levels_loaded()
        is_loaded = level in loaded or (
            not loaded
            and level == self._subject.plan.levels[0].name
            and self._subject.loaded_a_kept_binary()
        )
        files = self._subject.files_loaded()
        self._judge(step, {**variables, "ALLWHEEL_LEVEL": level}, outcomes)
        passed = {
            name: each.seconds
            for name, each in outcomes.results.items()
            if each.outcome == "passed"
        }
        if not passed or not is_loaded:
            return Run("imported", note="no test that passed loads this level's code"), set()
        self._passed[level] = passed
        return (
            Run(
                "tested",
                seconds=round(seconds, 2),
                passed=len(passed),
                skipped=outcomes.count("skipped"),
            ),
            files,
        )

    def _run(self, step: Step, variables: Mapping[str, str], names: list[str]) -> Outcomes:
        return self._harness.run(step, variables, names, self._seconds * _SLACK, self._patience * 2)

    def _judge(self, step: Step, variables: Mapping[str, str], outcomes: Outcomes) -> None:
        """Repeats what passed on the reference and did not here, and refuses the wheel for what stays so."""
        failed, skipped, late = self._suspects(step, outcomes)
        seconds = {name: self._expected.results[name].seconds for name in self._chosen}
        repeating = partial(
            Repeater, step, self._run, variables, self._reference, seconds, self._seconds * _SLACK
        )
        failed, unrepeated = self._lost_to_failure(repeating(), failed)
        skipped, unrepeated_skips = self._lost_to_skipping(repeating(_NOT_PASSED), skipped)
        self._set_aside.update(dict.fromkeys(late, "ran out of time here"))
        self._report_unconfirmed([*unrepeated, *unrepeated_skips, *late], str(step.level))

        results = {name: result for name in [*failed, *skipped] if (result := outcomes.of(name))}
        place = f"on {step.level}, but not on {self._reference.name}"

        def what(name: str) -> str:
            return f"{_VERBS.get(results[name].outcome, 'fails')} {place}"

        findings = [
            *self._findings("test-fails", failed, what),
            *self._findings("test-skips", skipped, what),
        ]
        if outcomes.bad_exit and not self._expected.bad_exit:
            findings.append(
                Finding(
                    "crash-at-exit", "", f"After the tests, Python {outcomes.bad_exit} {place}."
                )
            )
        self._subject.refuse(step, findings, next((result.text for result in results.values()), ""))

    def _lost_to_failure(self, repeater: Repeater, names: list[str]) -> tuple[list[str], list[str]]:
        """Those that keep failing, and those that there was no time for. Accepted ones are not worth repeating."""
        accepted = [name for name in names if self._pattern_for("test-fails", name)]
        doubted = [name for name in names if not self._pattern_for("test-fails", name)]
        self._set_aside.update(dict.fromkeys(accepted, "fails here, which accept-failure allows"))
        for start in range(0, len(doubted), _SUSPECTS_AT_ONCE):
            if guilty := repeater.guilty(doubted[start : start + _SUSPECTS_AT_ONCE]):
                return guilty + accepted, []
        for name in doubted:
            self._set_aside[name] = (
                "fails only sometimes" if name in repeater.cleared else _NOT_REPEATED
            )
        return accepted, [name for name in doubted if name not in repeater.cleared]

    def _lost_to_skipping(
        self, repeater: Repeater, names: list[str]
    ) -> tuple[list[str], list[str]]:
        """Likewise. A missing feature skips many tests at once, so they are repeated together."""
        accepted = [name for name in names if self._pattern_for("test-skips", name)]
        doubted = [name for name in names if not self._pattern_for("test-skips", name)]
        guilty = repeater.guilty(doubted, in_whole_suite=False)
        for name in names:
            self._set_aside[name] = (
                "skips only sometimes" if name in repeater.cleared else "is skipped only here"
            )
        uncleared = [name for name in doubted if name not in repeater.cleared]
        return (uncleared + accepted, []) if guilty else (accepted, uncleared)

    def _suspects(self, step: Step, outcomes: Outcomes) -> tuple[list[str], list[str], list[str]]:
        """The tests that did worse than on the reference: those that failed, that skipped, and that ran out of time."""
        failed, skipped, late = [], [], []
        is_lowest = step.level == self._subject.plan.levels[0].name
        for name in self._chosen:
            expected, result = self._expected.results[name], outcomes.of(name)
            if result and result.outcome in ("passed", expected.outcome):
                continue
            if not result:
                late += [name] if expected.outcome == "passed" else []
            elif result.outcome == "skipped":
                skipped.append(name)
            elif self._pattern_for("test-fails", name):
                failed.append(name)
            elif result.outcome == "hung" and expected.seconds > self._patience / 10:
                # It may only be slow, on a busy machine.
                late.append(name)
            elif (
                expected.outcome == "skipped"
                and result.outcome != "crashed"
                and (is_lowest or self._set_aside.get(name) == _NEVER_PASSED)
            ):
                # It is for a feature that only our build has, and nothing shows that it can pass at all.
                self._set_aside[name] = _NEVER_PASSED
            else:
                failed.append(name)
        return failed, skipped, late

    def _report_unconfirmed(self, names: list[str], place: str) -> None:
        what = f"passes on the reference and did not on {place}, with no time left to repeat it"
        report(*self._findings("test-unconfirmed", names, lambda _: what))

    def _pattern_for(self, code: str, name: str) -> str:
        """The pattern of the item of `accept` that names this test, if any does."""
        items = (item.partition(":") for item in self._subject.plan.accept)
        patterns = (pattern or "*" for each, _, pattern in items if each == code)
        return next((pattern for pattern in patterns if is_accepted(name, pattern)), "")

    def _findings(self, code: str, names: list[str], what: Callable[[str], str]) -> list[Finding]:
        """One for each test. Tests that one pattern accepts share a finding, and so do those beyond the first few."""
        groups: dict[str, list[str]] = {}
        for name in names:
            subject = self._pattern_for(code, name) or (
                name if len(groups) < _FINDINGS_BY_NAME else ""
            )
            groups.setdefault(subject, []).append(name)
        findings = []
        for subject, (first, *others) in groups.items():
            rest = f" The same goes for {listed(others, 3)}." if others else ""
            findings.append(Finding(code, subject, f"The test {first} {what(first)}.{rest}"))
        return findings

    def run_emulated(self, emulator: Emulator) -> tuple[Run | Obstacle, set[str]]:
        """Runs as many of the level's quick tests as fit. Also returns the wheel's files that they loaded."""
        seconds, passed = self._subject.plan.emulation_seconds, self._passed[emulator.level.name]
        quick = [name for name, took in passed.items() if took < seconds / 500]
        accepted = {name: None for name in quick if self._pattern_for("test-fails", name)}
        report(
            *self._findings(
                "test-fails", list(accepted), lambda _: "passes natively, and was not emulated"
            )
        )
        quick = [name for name in quick if name not in accepted]
        command = self._harness.command(quick, seconds * 0.4, [], seconds_to_collect=seconds * 0.2)
        outcomes = Outcomes()
        try:
            seen, obstacle = emulator.attempt(command, seconds)
        except StageError as error:
            running = self._harness.running()
            if error.instruction:
                error.cause = f"in {running or 'the tests'} ({_LEAVING_OUT}), {error.cause}"
                raise
            # Python died, as it does not on newer CPUs. If that was not in a test, any one of them will show it.
            suspects = [name for name in quick if running in (name, file_of(name))][:1] or quick[:1]
            self._harness.read(outcomes, Done(1, "", "", 0), emulator.step)
            self._judge_emulated(emulator, suspects, outcomes)
            return Obstacle("the tests end early on this CPU"), set()
        self._harness.read(outcomes, seen.done, emulator.step)
        if obstacle:
            return obstacle, set()
        failed = [name for name in quick if (result := outcomes.of(name)) and result.is_bad]
        self._judge_emulated(emulator, failed, outcomes)
        count = outcomes.count("passed")
        if not count:
            return Obstacle("no test passed there in time"), set()
        notes = [
            f"a part of the {len(passed)}" if count < len(passed) else "",
            f"{len(failed)} failed" if failed else "",
        ]
        run = Run(
            "tested",
            note=", ".join(filter(None, notes)),
            seconds=round(seen.done.seconds, 2),
            passed=count,
        )
        return run, seen.loaded

    def _judge_emulated(self, emulator: Emulator, failed: list[str], outcomes: Outcomes) -> None:
        """QEMU is slow and not exact, so a test counts only if it passes on the reference under the same emulation."""
        step, seconds = emulator.step, self._subject.plan.emulation_seconds

        def run(step: Step, variables: Mapping[str, str], names: list[str]) -> Outcomes:
            again, command = Outcomes(), self._harness.command(names, seconds * 0.4, [])
            self._harness.read(
                again, emulator.repeat(command, seconds, variables["ALLWHEEL_LEVEL"]), step
            )
            return again

        took = {name: result.seconds for name, result in outcomes.results.items()}
        variables = {"ALLWHEEL_LEVEL": emulator.level.name}
        repeater = Repeater(
            step, run, variables, self._reference, {**took, **dict.fromkeys(failed, 0)}, seconds
        )
        guilty = repeater.guilty(failed, in_whole_suite=False)
        place = f"an emulated {emulator.cpu}"
        what = f"fails on {place}, but not on the real CPU, nor there with {self._reference.name}"
        first = outcomes.of(guilty[0]) if guilty else None
        self._subject.refuse(
            step, self._findings("test-fails", guilty, lambda _: what), first.text if first else ""
        )
        self._report_unconfirmed([name for name in failed if name not in repeater.cleared], place)
        if cleared := [name for name in failed if name in repeater.cleared]:
            message = (
                f"On {place}, these fail only sometimes, or with the reference too:"
                f" {listed(cleared, 3)}."
            )
            report(Finding("test-set-aside", emulator.cpu, message))

    def ran_on(self, level: str) -> bool:
        return level in self._passed

    def judgement(self) -> Judgement:
        expected = self._expected
        names: dict[SetAside, list[str]] = {}
        for name, reason in self._set_aside.items():
            names.setdefault(reason, []).append(name)
        return Judgement(
            reference=self._reference.kind,
            passed_on_reference=expected.count("passed"),
            beyond_budget=len(expected.collected - expected.results.keys()),
            set_aside={
                name: reason for reason, each in names.items() for name in each[:_NAMES_REPORTED]
            },
            counts_set_aside={reason: len(each) for reason, each in names.items()},
            not_installed=requirements_left_out(self._subject.testbed),
            obstacle=self._obstacle
            or ("" if self._passed else "none that passed here loads the wheel's compiled code"),
            total=len(expected.collected | expected.results.keys()),
        )


def is_accepted(name: str, pattern: str) -> bool:
    """A pattern may be for the whole name, its file, or its last parts, and may leave the parameters out."""
    bare = name.partition("[")[0]
    parts = bare.split("::")
    forms = {
        name,
        *("::".join(parts[start:end]) for end in range(1, len(parts) + 1) for start in range(end)),
    }
    forms |= {name.split("::", start)[-1] for start in range(len(parts))}
    return pattern in forms or any(fnmatchcase(form, pattern) for form in forms)


def _last_line(result: Result) -> str:
    lines = result.text.splitlines() or [result.outcome]
    # pytest marks the lines of an exception so.
    marked = [line[1:] for line in lines if line.startswith("E ")]
    return (marked[0] if marked else " ".join(lines[-2:])).strip()[:200]
