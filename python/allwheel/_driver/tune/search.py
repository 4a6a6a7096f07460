"""Which candidates are tried, within what time, and what it takes to win."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from ..benchmark.rounds import (
    FEWEST_PAIRED_ROUNDS,
    FEWEST_SCREENING_ROUNDS,
    Clock,
    Times,
    gain,
    leader_of,
)
from ..benchmark.tasks import Schedule
from ..protocol import LEVERS, WIDTHS, Candidate, CandidateOutcome, Gain

Levers = tuple[str, ...]
# Each stage adds one of its steps to the best so far.
# The likeliest gains come first, in case time runs out.
_STAGES: list[list[Levers]] = [
    [("reorder-math",)],
    [("pgo",), ("clang", "pgo"), ("clang",)],
    [
        *(("O3",), ("lto", "local-binding"), ("unroll",)),
        *(("vector-512",), ("vector-256",), ("always-vectorise",)),
    ],
]
_WORTHWHILE = 1.01
# The chance that a candidate which is no faster passes the confirmation, at most.
_FALSE_GAINS = 0.02
_SHARE_FOR_CONFIRMING = 0.2
# With fewer, one or two stalls of the machine cost a true gain its confirmation.
_ENOUGH_ROUNDS = 15
# Instrumented code is slower, and a first run is.
_RUNS_FOR_TRAINING, _RUNS_FOR_WARMING_UP = 3, 2


@dataclass(frozen=True)
class Timings:
    """The times of some candidates, and why others of them are out."""

    times: dict[Levers, Times]
    failed: dict[Levers, CandidateOutcome]


class Evaluator(Protocol):
    """Builds and times candidates for the search."""

    def build(self, levers: Levers, deadline: float) -> CandidateOutcome | None:
        """Returns why the candidate is out, if it is."""

    def time(self, schedule: Schedule, candidates: Sequence[Levers], seconds: float) -> Timings: ...


@dataclass(frozen=True)
class Costs:
    """What a build and a run of the benchmark take, in seconds."""

    build: float
    """Of one level, once."""
    run: float


def confirms(seconds: Times, reference: Times) -> bool:
    """Whether fresh timings show a gain that is both real and worth having."""
    measured = gain(seconds, reference, _FALSE_GAINS)
    return measured.low > 1 and measured.ratio >= _WORTHWHILE


class Search:
    """Adds levers stage by stage, and confirms the best set against the start."""

    def __init__(
        self,
        evaluator: Evaluator,
        start: Levers,
        usable: Collection[str],
        costs: Costs,
        deadline: float,
        clock: Clock,
    ) -> None:
        """`start` is built already, and every candidate keeps its levers."""
        self._evaluator = evaluator
        self._start = start
        self._usable = usable
        self._costs = costs
        self._deadline = deadline
        self._clock = clock
        budget = deadline - clock()
        fewest, enough = (
            2 * (rounds + _RUNS_FOR_WARMING_UP) * costs.run
            for rounds in (FEWEST_PAIRED_ROUNDS, _ENOUGH_ROUNDS)
        )
        self._trials_end = deadline - max(
            fewest, min(enough, budget / 2), budget * _SHARE_FOR_CONFIRMING
        )
        self.candidates: dict[Levers, Candidate] = {}

    def run(self) -> tuple[Levers, Gain | None]:
        """The levers to ship, and their confirmed gain over the start."""
        best = self._start
        for number, steps in enumerate(_STAGES):
            base = best
            best, gainers = self._stage(
                base, [self._with(base, step) for step in steps], len(_STAGES) - number
            )
        gaining = {lever for each in gainers for lever in each}
        together = self._with(best, gaining - WIDTHS if gaining >= WIDTHS else gaining)
        best, _ = self._stage(best, [together], 0)
        if best == self._start:
            return best, None
        # The best of several was also the luckiest, so none of the times that chose it count here.
        results = self._evaluator.time(
            "head to head", [self._start, best], self._deadline - self._clock()
        )
        if results.failed or not results.times:
            self._settle(best, "did not run")
            return self._start, None
        times, reference = results.times[best], results.times[self._start]
        measured, has_won = gain(times, reference), confirms(times, reference)
        self.candidates[best] = Candidate(
            list(best), "won" if has_won else "not confirmed", measured, list(self._start)
        )
        return (best, measured) if has_won else (self._start, None)

    def _with(self, base: Levers, step: Collection[str]) -> Levers:
        only_for_gcc = {"always-vectorise"} if "clang" in base else set()
        wanted = {*base, *(set(step).intersection(self._usable) - only_for_gcc)}
        return tuple(lever for lever in LEVERS if lever in wanted)

    def _stage(
        self, base: Levers, wanted: list[Levers], stages_left: int
    ) -> tuple[Levers, list[Levers]]:
        """Builds and times the wanted. Returns the best, and all that beat `base`."""
        built: list[Levers] = []
        for levers in wanted:
            if levers != base and levers not in self.candidates:
                problem = self._build(levers, wheels=len(built) + 2)
                self.candidates[levers] = Candidate(list(levers), problem or "lost")
                built += [] if problem else [levers]
        if not built:
            return base, []
        left = self._trials_end - self._clock()
        # Later stages need time to build in as well.
        results = self._evaluator.time("screen", [base, *built], left / (stages_left + 1))
        for levers, outcome in results.failed.items():
            if levers != base:
                self._settle(levers, outcome)
        times = {key: each for key, each in results.times.items() if key not in results.failed}
        gainers = {}
        for levers in built:
            if base in times and levers in times:
                measured = gain(times[levers], times[base])
                self.candidates[levers] = Candidate(list(levers), "lost", measured, list(base))
                if measured.ratio >= _WORTHWHILE:
                    gainers[levers] = times[levers]
        return leader_of(gainers) if gainers else base, list(gainers)

    def _build(self, levers: Levers, wheels: int) -> CandidateOutcome | None:
        costs = self._costs
        builds, training = (2, _RUNS_FOR_TRAINING * costs.run) if "pgo" in levers else (1, 0)
        deadline = (
            self._trials_end - wheels * (FEWEST_SCREENING_ROUNDS + _RUNS_FOR_WARMING_UP) * costs.run
        )
        if self._clock() + builds * costs.build + training > deadline:
            return "no time"
        problem = self._evaluator.build(levers, deadline)
        return "no time" if problem and self._clock() >= deadline else problem

    def _settle(self, levers: Levers, outcome: CandidateOutcome) -> None:
        self.candidates[levers] = replace(self.candidates[levers], outcome=outcome)
