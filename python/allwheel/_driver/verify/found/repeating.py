"""Repeats tests that failed or skipped on a level, to tell the wheel's fault from chance."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Callable

from ...output import Step
from ...protocol import listed
from ..reference import Reference
from .runs import Outcomes, file_of

# Two runs on our wheel and two on the reference, three times over: a test that fails at random
# survives that once in 4,000 times.
_ROUNDS, _RUNS_IN_A_ROW = 3, 2
_CONTEXT_SECONDS = 5


class Repeater:
    """Repeats tests on the step's level and on the reference, for at most `seconds`.

    `run` takes a level to force and the tests to run. `durations` has every test in its order,
    with its seconds on the reference. `good` are the outcomes that do not count against a test.
    """

    def __init__(
        self,
        step: Step,
        run: Callable[[str, list[str]], Outcomes],
        reference: Reference,
        durations: dict[str, float],
        seconds: float,
        good: tuple[str, ...] = ("passed", "skipped"),
    ) -> None:
        self._step = step
        self._run = run
        self._reference = reference
        self._durations = durations
        self._deadline = time.monotonic() + seconds
        self._good = good
        self.cleared: set[str] = set()
        """The tests that did well on our wheel, or badly on the reference."""

    def guilty(self, names: list[str], *, in_whole_suite: bool = True) -> list[str]:
        """Those that do badly every time on our wheel, and never on the reference."""
        if not names or self._is_late():
            return []
        self._step.say("log", f"Repeating {listed(names)}, here and on the reference.")
        guilty = self._rounds(names, self._with_their_files)
        is_all = self._with_their_files(names) == self._with_all_before(names)
        if guilty or is_all or not in_whole_suite or self._is_late():
            return guilty
        # Damage to memory, for one, shows only in a later test.
        self._step.say("log", "Repeating them after all the tests that came before.")
        return self._rounds(names, self._with_all_before)

    def uncleared(self, names: list[str]) -> list[str]:
        return [name for name in names if name not in self.cleared]

    def _is_late(self) -> bool:
        return time.monotonic() > self._deadline

    def _rounds(self, names: list[str], in_context: Callable[[list[str]], list[str]]) -> list[str]:
        def steady(names: list[str], level: str, *, must_be_good: bool) -> list[str]:
            for _ in range(_RUNS_IN_A_ROW):
                outcomes = self._run(level, in_context(names)) if names else Outcomes()
                results = {name: result for name in names if (result := outcomes.of(name))}
                names = [
                    name
                    for name, result in results.items()
                    if (result.outcome in self._good) == must_be_good
                ]
                self.cleared |= results.keys() - names
            return names

        for _ in range(_ROUNDS):
            if self._is_late():
                # Fewer tests take less time. Fewer rounds would convict the unlucky.
                names = names[:1]
            names = steady(names, str(self._step.level), must_be_good=False)
            if not names:
                break
            with self._reference.installed(self._step):
                names = steady(names, self._reference.level, must_be_good=True)
        return names

    def _with_their_files(self, names: list[str]) -> list[str]:
        """Adds the tests before each in its file, which it may rely on, unless they take long."""
        wanted = set(names)
        before: dict[str, list[str]] = defaultdict(list)
        spent: dict[str, float] = defaultdict(float)
        for name, seconds in self._durations.items():
            file = file_of(name)
            if name in wanted and spent[file] < _CONTEXT_SECONDS:
                wanted.update(before.pop(file, ()))
            before[file].append(name)
            spent[file] += seconds
        return [name for name in self._durations if name in wanted]

    def _with_all_before(self, names: list[str]) -> list[str]:
        order, wanted = list(self._durations), set(names)
        while order[-1] not in wanted:
            order.pop()
        return order
