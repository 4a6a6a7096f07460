"""Times the levels in interleaved rounds, and finds those that are clearly no faster than the one below."""

from __future__ import annotations

import math
import statistics
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress

from ..output import Step
from ..protocol import BuildPlan, Gain
from ..verify.testbed import Testbed
from .builder import LevelWheel

_FEWEST_ROUNDS, _MOST_ROUNDS = 5, 101
_BUDGET_SECONDS = 300
# A level must be able to gain this much to be worth its bytes.
_WORTHWHILE = 1.03

# One level's seconds, by the number of the round.
Times = Mapping[int, float]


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


def time_levels(plan: BuildPlan, wheels: list[LevelWheel]) -> tuple[dict[str, Gain], list[str]]:
    """Each level's gain over the lowest, and the levels to leave out."""
    with Step("benchmark").running() as step:
        testbeds = {
            wheel.level.name: Testbed(plan.verify, plan.workspace.folder_of(wheel.level) / "testbed", wheel.path)
            for wheel in wheels
            if wheel.level.runs
        }
        for level, testbed in testbeds.items():
            testbed.set_up(step)
            _time_once(plan, level, testbed)  # The first run also compiles bytecode and fills caches.
        named = [level.name for level in plan.levels if level.named]
        samples = race(list(testbeds), named, lambda level: _time_once(plan, level, testbeds[level]))
    lowest = next(iter(samples.values()))
    return {level: gain(seconds, lowest) for level, seconds in samples.items()}, judge(samples, named)[0]


def _time_once(plan: BuildPlan, level: str, testbed: Testbed) -> float:
    step = Step("benchmark", level)
    variables = {**testbed.variables(step), "ALLWHEEL_LEVEL": level}
    output, seconds = testbed.output_of(step, "benchmark-command", plan.benchmark_command, variables)
    with suppress(ValueError):
        stated = float(output.strip().rpartition(b"\n")[2])
        seconds = stated if 0 < stated < math.inf else seconds
    step.say("log", f"{seconds:.4g} s")
    return seconds
