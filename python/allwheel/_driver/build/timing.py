"""Times the levels in interleaved rounds, and finds those that are clearly no faster than the one below."""

from __future__ import annotations

import itertools
import math
import statistics
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field

from ..output import Step
from ..protocol import BuildPlan, Gain
from .benchmark import Benchmark, Reading
from .builder import LevelWheel

_FEWEST_ROUNDS, _MOST_ROUNDS = 5, 101
_BUDGET_SECONDS = 300
# A level must be able to gain this much to be worth its bytes.
_WORTHWHILE = 1.03
_BEYOND_NOISE = 1.15

# One level's seconds, by the number of the round.
Times = Mapping[int, float]


@dataclass(frozen=True)
class Timing:
    gains: dict[str, Gain] = field(default_factory=dict)
    """Over the lowest level."""
    pruned: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def gain(seconds: Times, reference: Times) -> Gain:
    """The median of each round's ratio, with an interval of at least 90% that assumes nothing about the noise."""
    ratios = sorted(reference[number] / seconds[number] for number in seconds.keys() & reference.keys())
    count = len(ratios)
    outside = 0
    while sum(math.comb(count, below) for below in range(outside + 2)) <= 0.05 * 2**count:
        outside += 1
    return Gain(statistics.median(ratios), ratios[outside], ratios[-1 - outside], count)


def judge(samples: Mapping[str, Times], named: Collection[str]) -> tuple[list[str], set[str]]:
    """The levels to leave out, and those that need more rounds. In doubt, a level stays."""
    below, *higher = samples
    pruned, in_doubt = [], set()
    for level in higher:
        measured = gain(samples[level], samples[below])
        if level not in named and measured.high < _WORTHWHILE:
            pruned.append(level)
            continue
        if level not in named and measured.low <= 1:
            in_doubt |= {below, level}
        below = level
    return pruned, in_doubt


def race(levels: Sequence[str], named: Collection[str], time_once: Callable[[str], float]) -> Mapping[str, Times]:
    """After the first rounds, the budget goes to the levels that are still too close to call."""
    samples: dict[str, dict[int, float]] = {level: {} for level in levels}
    running = set(levels)
    deadline = time.monotonic() + _BUDGET_SECONDS
    for number in range(1, _MOST_ROUNDS + 1):
        for level in filter(running.__contains__, levels[:: 1 if number % 2 else -1]):
            samples[level][number] = time_once(level)
        if number >= _FEWEST_ROUNDS:
            _, running = judge(samples, named)
            if not running or time.monotonic() > deadline:
                break
    return samples


def time_levels(plan: BuildPlan, wheels: list[LevelWheel]) -> Timing:
    with Step("benchmark").beginning() as step:
        benchmark = Benchmark(plan, [wheel for wheel in wheels if wheel.level.runs])
        if not benchmark.warm_up(step):
            step.say("skipped", "benchmark-command never loaded the wheel")
            warning = (
                "benchmark-command never loaded the wheel's compiled code, so the levels were not timed and all are "
                "shipped. It must use the environment's python, keep its variables, and not import the source tree."
            )
            return Timing(warnings=[warning])
        named = [level.name for level in plan.levels if level.named]
        samples = race(benchmark.levels, named, benchmark.stated_seconds)
        warnings = []
        if doubt := doubt_about_stated(benchmark.readings):
            warnings.append(
                f"The number that benchmark-command prints last is not its seconds: {doubt}. "
                "The whole command was timed instead."
            )
            if benchmark.used_stated:
                samples = race(benchmark.levels, named, benchmark.elapsed_seconds)
    step.say("passed")
    lowest = next(iter(samples.values()))
    gains = {level: gain(seconds, lowest) for level, seconds in samples.items()}
    return Timing(gains, judge(samples, named)[0], warnings)


def doubt_about_stated(readings: Mapping[str, Sequence[Reading]]) -> str:
    """Why the numbers that the runs of each level printed are not their seconds. Empty if they may be, or are none."""
    every = [reading for runs in readings.values() for reading in runs]
    numbers = [reading.stated for reading in every if reading.stated is not None]
    if not numbers:
        return ""
    if len(numbers) < len(every):
        return "some runs print none"
    if wrong := next((reading for reading in every if not reading.is_possible), None):
        return f"it printed {wrong.stated:g} in a run of {wrong.elapsed:.3g} s"
    if math.isclose(min(numbers), max(numbers), rel_tol=1e-5):
        return f"it is {numbers[0]:g} in every run"
    stated = {level: dict(enumerate(run.stated or 0 for run in runs)) for level, runs in readings.items()}
    elapsed = {level: dict(enumerate(run.elapsed for run in runs)) for level, runs in readings.items()}
    for first, second in itertools.permutations(readings, 2):
        is_faster = gain(elapsed[first], elapsed[second]).low > _BEYOND_NOISE
        if is_faster and gain(stated[second], stated[first]).low > _BEYOND_NOISE:
            return f"it is higher on {first} than on {second}, where the command takes longer"
    return ""
