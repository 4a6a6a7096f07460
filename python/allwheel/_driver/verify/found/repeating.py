"""Repeats tests that failed or skipped on a level, to tell the wheel's fault from chance."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping

from ...output import Step, listed
from ..reference import Reference
from .runs import Outcomes, file_of

# Two runs here and two there, three times over: a test that fails at random survives that once in 4,000 times.
_ROUNDS, _RUNS_IN_A_ROW = 3, 2
_CONTEXT_SECONDS = 5


class Repeater:
    def __init__(
        self,
        step: Step,
        run: Callable[[Step, Mapping[str, str], list[str]], Outcomes],
        variables: Mapping[str, str],
        reference: Reference,
        chosen: dict[str, float],
        seconds: float,
        lost: Collection[str] = ("failed", "crashed", "hung"),
    ) -> None:
        """`chosen` has every test in its order, with its seconds on the reference. `lost` are bad outcomes."""
        self._lost = lost
        self._step = step
        self._run = run
        self._variables = variables
        self._reference = reference
        self._chosen = chosen
        self._deadline = time.monotonic() + seconds
        self.cleared: set[str] = set()
        """Seen to pass here, or to fail there."""

    def guilty(self, names: list[str], *, in_whole_suite: bool = True) -> list[str]:
        """Those that are lost every time here, and never there."""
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

    def _is_late(self) -> bool:
        return time.monotonic() > self._deadline

    def _rounds(self, names: list[str], in_context: Callable[[list[str]], list[str]]) -> list[str]:
        for _ in range(_ROUNDS):
            # Fewer tests take less time. Fewer rounds would convict the unlucky.
            names = self._steady(names[:1] if self._is_late() else names, in_context, is_ours=True)
            if not names:
                break
            with self._reference.installed(self._step):
                names = self._steady(names, in_context, is_ours=False)
        return names

    def _steady(
        self, names: list[str], in_context: Callable[[list[str]], list[str]], *, is_ours: bool
    ) -> list[str]:
        variables = self._variables if is_ours else self._reference.variables
        for _ in range(_RUNS_IN_A_ROW):
            outcomes = self._run(self._step, variables, in_context(names)) if names else Outcomes()
            is_bad = {
                name: result.outcome in self._lost
                for name in names
                if (result := outcomes.of(name))
            }
            self.cleared.update(name for name in is_bad if is_bad[name] != is_ours)
            names = [name for name in is_bad if is_bad[name] == is_ours]
        return names

    def _with_their_files(self, names: list[str]) -> list[str]:
        """A test may rely on those before it in its file. They run too, unless that takes long."""
        wanted = set(names)
        before: dict[str, list[str]] = defaultdict(list)
        spent: dict[str, float] = defaultdict(float)
        for name, seconds in self._chosen.items():
            file = file_of(name)
            if name in wanted and spent[file] < _CONTEXT_SECONDS:
                wanted.update(before.pop(file, ()))
            before[file].append(name)
            spent[file] += seconds
        return [name for name in self._chosen if name in wanted]

    def _with_all_before(self, names: list[str]) -> list[str]:
        order = list(self._chosen)
        wanted = set(names)
        return order[: max(index for index, name in enumerate(order) if name in wanted) + 1]
