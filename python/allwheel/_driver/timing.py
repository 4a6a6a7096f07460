"""Times the levels in interleaved rounds, and finds those that are clearly no faster than the one below."""

from __future__ import annotations

import math
import statistics
import time
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from .building import LevelBuild
from .output import Step
from .plan import Plan
from .testbed import Testbed

_FEWEST_ROUNDS, _MOST_ROUNDS = 5, 21
_BUDGET_SECONDS = 300
# A level must be able to gain this much to be worth its bytes.
_WORTHWHILE = 1.03


class Gain(NamedTuple):
    ratio: float
    low: float
    high: float
    rounds: int


def gain(seconds: Sequence[float], reference: Sequence[float]) -> Gain:
    """The median of each round's ratio, with an interval of at least 90% that assumes nothing about the noise."""
    ratios = sorted(before / after for before, after in zip(reference, seconds))
    count = len(ratios)
    outside = 0
    while sum(math.comb(count, below) for below in range(outside + 2)) <= 0.05 * 2**count:
        outside += 1
    return Gain(statistics.median(ratios), ratios[outside], ratios[-1 - outside], count)


def judge(samples: Mapping[str, Sequence[float]], named: Collection[str]) -> tuple[list[str], bool]:
    """The levels to leave out, and whether more rounds could still change that. In doubt, a level stays."""
    below, *higher = samples
    pruned, in_doubt = [], False
    for level in higher:
        measured = gain(samples[level], samples[below])
        if level not in named and measured.high < _WORTHWHILE:
            pruned.append(level)
            continue
        in_doubt |= level not in named and measured.low <= 1
        below = level
    return pruned, in_doubt


def time_levels(plan: Plan, builds: list[LevelBuild]) -> tuple[dict[str, Gain], list[str]]:
    """Each level's gain over the lowest, and the levels to leave out."""
    with Step("benchmark").running() as step:
        testbeds = {
            build.level.name: Testbed(plan, plan.folder_of(build.level) / "testbed", build.wheel)
            for build in builds
            if build.level.runs
        }
        for level, testbed in testbeds.items():
            testbed.set_up(step)
            _time_once(Step("benchmark", level), testbed)  # The first run also compiles bytecode and fills caches.
        named = [level.name for level in plan.levels if level.named]
        samples: dict[str, list[float]] = {level: [] for level in testbeds}
        deadline = time.monotonic() + _BUDGET_SECONDS
        for number in range(1, _MOST_ROUNDS + 1):
            for level in list(testbeds)[:: 1 if number % 2 else -1]:
                samples[level].append(_time_once(Step("benchmark", level), testbeds[level]))
            step.say(
                "log", f"Round {number}: " + ", ".join(f"{name} {each[-1]:.4g} s" for name, each in samples.items())
            )
            pruned, in_doubt = judge(samples, named)
            if number >= _FEWEST_ROUNDS and (not in_doubt or time.monotonic() > deadline):
                break
    lowest = next(iter(samples.values()))
    return {level: gain(seconds, lowest) for level, seconds in samples.items()}, pruned


def _time_once(step: Step, testbed: Testbed) -> float:
    command = testbed.plan.benchmark_command
    variables = {**testbed.variables(step), "ALLWHEEL_LEVEL": step.level or ""}
    output, seconds = testbed.output_of(step, "benchmark-command", command, variables)
    with suppress(ValueError):
        stated = float(output.strip().rpartition(b"\n")[2])
        if 0 < stated < math.inf:
            return stated
    return seconds
