"""Decides what a found test's failure means. Strangers' suites need servers and luck, so the reference runs first."""

from __future__ import annotations

import time
from collections.abc import Mapping
from fnmatch import fnmatchcase

from ...output import StageError, Step, listed
from ...protocol import REFERENCES, Judgement, Run, SetAside, Suite
from ..emulation import Emulator, Obstacle
from ..reference import Reference
from ..subject import Subject
from .installing import requirements_left_out
from .repeating import Repeater
from .runs import Harness, Outcomes, Result

_SUSPECTS_AT_ONCE = 20
_TESTS_PER_BUDGET = 6
"""One test may take this part of the budget."""
_SLACK = 3
"""A level may take this many times as long as the reference was given."""
# The result must fit in one line of the driver's output.
_NAMES_REPORTED = 200
_NEVER_PASSED: SetAside = "fails here, and skips on the reference"
_NOT_REPEATED: SetAside = "failed once here, with no time left to repeat it"
_LEAVING_OUT = "which accept-failure or --no-find-tests would leave out"
_WAY_OUT = "name it in accept-failure, or set --no-find-tests"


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
        self.warnings: list[str] = []

    @property
    def _chosen(self) -> list[str]:
        """The tests of every level."""
        return [name for name, result in self._expected.results.items() if not result.is_bad]

    def _rehearse(self, step: Step) -> None:
        with self._reference.installed(step):
            step.say("log", f"Running the tests that were found on {REFERENCES[self._reference.kind]}.")
            expected = self._harness.run(step, self._reference.variables, None, self._seconds, self._patience)
        self._expected = expected
        bad = {name: result for name, result in expected.results.items() if result.is_bad}
        for name, result in bad.items():
            self._set_aside[name] = "hangs on the reference" if result.outcome == "hung" else "fails on the reference"
        for name, result in list(bad.items())[:_SUSPECTS_AT_ONCE]:
            step.say("log", f"Set aside {name}: {_last_line(result)}")
        step.say("log", f"There, {expected.count('passed')} passed and {len(bad)} did not.")
        if expected.count("passed"):
            return
        if expected.broken_start:
            self._obstacle = f"pytest does not start with the reference ({_last_line(expected.broken_start)})"
        elif bad:
            self._obstacle = f"none passes on the reference ({_last_line(next(iter(bad.values())))})"
        else:
            self._obstacle = "all skip themselves" if expected.results else "pytest finds no test in those files"

    def run_on(self, step: Step, level: str, variables: Mapping[str, str]) -> tuple[Run, set[str]]:
        """Also returns the wheel's files that the tests loaded. Raises StageError if the wheel is at fault."""
        if not self._obstacle and not self._expected.results:
            self._rehearse(step)
        if self._obstacle:
            return Run("imported"), set()
        start, chosen = time.monotonic(), self._chosen
        outcomes = self._run(step, self._subject.traced(variables, level), chosen)
        seconds, loaded = time.monotonic() - start, self._subject.levels_loaded()
        is_loaded = level in loaded or (
            not loaded and level == self._subject.plan.levels[0].name and self._subject.loaded_a_kept_binary()
        )
        files = self._subject.files_loaded()
        results = {name: outcomes.of(name) for name in chosen}
        suspects = {name: result for name, result in results.items() if result and result.is_bad}
        self._judge(step, {**variables, "ALLWHEEL_LEVEL": level}, suspects, level)
        for name, result in results.items():
            if self._expected.results[name].outcome == "passed" and (not result or result.outcome == "skipped"):
                is_late = not result and name in outcomes.collected
                self._set_aside.setdefault(name, "ran out of time here" if is_late else "is skipped only here")
        if outcomes.bad_exit and not self._expected.bad_exit:
            self.warnings.append(f"On {level}, Python {outcomes.bad_exit} after the tests, unlike with the reference.")
        passed = {name: each.seconds for name, each in outcomes.results.items() if each.outcome == "passed"}
        if not passed or not is_loaded:
            return Run("imported", note="no test that passed loads this level's code"), set()
        self._passed[level] = passed
        return Run("tested", seconds=round(seconds, 2), passed=len(passed), skipped=outcomes.count("skipped")), files

    def _run(self, step: Step, variables: Mapping[str, str], names: list[str]) -> Outcomes:
        return self._harness.run(step, variables, names, self._seconds * _SLACK, self._patience * 2)

    def _judge(self, step: Step, variables: Mapping[str, str], suspects: dict[str, Result], level: str) -> None:
        names = []
        for name, result in suspects.items():
            expected = self._expected.results[name]
            if self._is_accepted(name):
                self._set_aside[name] = "fails here, which accept-failure allows"
            elif result.outcome == "hung" and expected.seconds > self._patience / 10:
                # It may only be slow, on a busy machine.
                self._set_aside.setdefault(name, "ran out of time here")
            elif (
                expected.outcome == "skipped"
                and result.outcome != "crashed"
                and (level == self._subject.plan.levels[0].name or self._set_aside.get(name) == _NEVER_PASSED)
            ):
                # It is for a feature that only our build has, and nothing shows that it can pass at all.
                self._set_aside[name] = _NEVER_PASSED
            else:
                names.append(name)
        seconds = {name: self._expected.results[name].seconds for name in self._chosen}
        repeater = Repeater(step, self._run, variables, self._reference, seconds, self._seconds * _SLACK)
        for start in range(0, len(names), _SUSPECTS_AT_ONCE):
            if guilty := repeater.guilty(names[start : start + _SUSPECTS_AT_ONCE]):
                unjudged = len(set(names) - set(guilty) - repeater.cleared)
                raise self._conviction(step, guilty, suspects[guilty[0]], unjudged)
        for name in names:
            self._set_aside[name] = "fails only sometimes" if name in repeater.cleared else _NOT_REPEATED

    def _is_accepted(self, name: str) -> bool:
        return is_accepted(name, self._subject.plan.accept_failure)

    def _conviction(self, step: Step, names: list[str], first: Result, unjudged: int) -> StageError:
        verb = {"crashed": "crashes", "hung": "hangs"}.get(first.outcome, "fails")
        others = f" So do {listed(names[1:])}." if names[1:] else ""
        others += f" {unjudged} more failed, and were not judged." if unjudged else ""
        cause = (
            f"the test {names[0]} {verb} every time here, and never on {REFERENCES[self._reference.kind]}.{others} "
            f"If the test is at fault and not the wheel, {_WAY_OUT}."
        )
        return StageError(step, cause, first.text)

    def run_emulated(self, emulator: Emulator) -> tuple[Run | Obstacle, set[str]]:
        """Runs as many of the level's quick tests as fit. Also returns the wheel's files that they loaded."""
        seconds, passed = self._subject.plan.emulation_seconds, self._passed[emulator.level.name]
        quick = [name for name, took in passed.items() if took < seconds / 500 and not self._is_accepted(name)]
        command = self._harness.command(quick, seconds * 0.4, [], seconds_to_collect=seconds * 0.2)
        try:
            seen, obstacle = emulator.attempt(command, seconds)
        except StageError as error:
            if error.instruction:
                error.cause = f"in {self._harness.running() or 'the tests'} ({_LEAVING_OUT}), {error.cause}"
                raise
            self.warnings.append(f"The tests end early on an emulated {emulator.cpu}, though not on newer CPUs.")
            return Obstacle("the tests end early on this CPU"), set()
        outcomes = Outcomes()
        self._harness.read(outcomes, seen.done, emulator.step)
        count, failed = outcomes.count("passed"), [name for name, each in outcomes.results.items() if each.is_bad]
        if obstacle or not count:
            return obstacle or Obstacle("no test passed there in time"), set()
        if failed:
            self.warnings.append(
                f"These pass on the real CPU, but fail on an emulated {emulator.cpu} with no illegal instruction, "
                f"which QEMU may cause: {listed(failed, 3)}."
            )
        notes = [
            f"a part of the {len(passed)}" if count < len(passed) else "",
            f"{len(failed)} failed" if failed else "",
        ]
        run = Run("tested", note=", ".join(filter(None, notes)), seconds=round(seen.done.seconds, 2), passed=count)
        return run, seen.loaded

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
            set_aside={name: reason for reason, each in names.items() for name in each[:_NAMES_REPORTED]},
            counts_set_aside={reason: len(each) for reason, each in names.items()},
            not_installed=requirements_left_out(self._subject.testbed),
            obstacle=self._obstacle
            or ("" if self._passed else "none that passed here loads the wheel's compiled code"),
        )


def is_accepted(name: str, patterns: list[str]) -> bool:
    """A pattern may be for the whole name, its file, or its last parts, and may leave the parameters out."""
    bare = name.partition("[")[0]
    parts = bare.split("::")
    forms = {name, *("::".join(parts[start:end]) for end in range(1, len(parts) + 1) for start in range(end))}
    forms |= {name.split("::", start)[-1] for start in range(len(parts))}
    return any(pattern in forms or any(fnmatchcase(form, pattern) for form in forms) for pattern in patterns)


def _last_line(result: Result) -> str:
    lines = result.text.splitlines() or [result.outcome]
    # pytest marks the lines of an exception so.
    marked = [line[1:] for line in lines if line.startswith("E ")]
    return (marked[0] if marked else " ".join(lines[-2:])).strip()[:200]
