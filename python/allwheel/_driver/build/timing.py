"""The arithmetic of timing in interleaved rounds: who runs how often, and what the times show."""

from __future__ import annotations

import itertools
import math
import statistics
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import TypeVar

from ..protocol import Gain
from .benchmark import Reading

_FEWEST_ROUNDS, _MOST_ROUNDS = 5, 101
_BUDGET_SECONDS = 300
FEWEST_DUEL_ROUNDS, _MOST_DUEL_ROUNDS = 7, 41
FEWEST_HEAT_ROUNDS, _MOST_HEAT_ROUNDS = 3, 25
# A level must be able to gain this much to be worth its bytes.
_WORTHWHILE = 1.03
_BEYOND_NOISE = 1.15

# One wheel's seconds, by the number of the round.
Times = Mapping[int, float]
Samples = Mapping[str, Times]
Clock = Callable[[], float]
_Name = TypeVar("_Name")


def gain(seconds: Times, reference: Times, tail: float = 0.05) -> Gain:
    """The median of each round's ratio, with an interval that assumes nothing about the noise.

    `tail` is the chance that the truth lies below it, and the chance that it lies above.
    """
    ratios = sorted(
        reference[number] / seconds[number] for number in seconds.keys() & reference.keys()
    )
    count = len(ratios)
    outside = 0
    while sum(math.comb(count, below) for below in range(outside + 2)) <= tail * 2**count:
        outside += 1
    return Gain(statistics.median(ratios), ratios[outside], ratios[-1 - outside], count)


def judge(samples: Samples, named: Collection[str]) -> tuple[list[str], set[str]]:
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


def race(
    levels: Sequence[str], named: Collection[str], time_once: Callable[[str], float]
) -> Samples:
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


def duel(
    names: Sequence[str],
    time_once: Callable[[str], float],
    seconds: float,
    clock: Clock = time.monotonic,
) -> Samples:
    """Only the clock ends it. To stop at the first good-looking round would turn noise into a gain."""
    samples: dict[str, dict[int, float]] = {name: {} for name in names}
    start = clock()
    for number in range(1, _MOST_DUEL_ROUNDS + 1):
        for name in names[:: 1 if number % 2 else -1]:
            samples[name][number] = time_once(name)
        if number >= FEWEST_DUEL_ROUNDS and (clock() - start) * (number + 1) / number > seconds:
            break
    return samples


def leader_of(samples: Mapping[_Name, Times]) -> _Name:
    """The one whose worst comparison is the best. They need not all have run for as long."""
    return max(
        samples,
        key=lambda name: min(gain(samples[name], other).ratio for other in samples.values()),
    )


def heat(
    names: Sequence[str],
    time_once: Callable[[str], float],
    seconds: float,
    clock: Clock = time.monotonic,
) -> Samples:
    """Finds the fastest. One that is clearly behind the leader gets no more turns."""
    samples: dict[str, dict[int, float]] = {name: {} for name in names}
    running, deadline = list(names), clock() + seconds
    for number in range(1, _MOST_HEAT_ROUNDS + 1):
        began = clock()
        for name in running[:: 1 if number % 2 else -1]:
            samples[name][number] = time_once(name)
        each = (clock() - began) / len(running)
        running = [name for name in running if math.isfinite(samples[name][number])]
        if running and number >= FEWEST_HEAT_ROUNDS:
            leader = samples[leader_of({name: samples[name] for name in running})]
            # A few rounds prove little, so they drop only what is far behind.
            bar = 1 if number > _FEWEST_ROUNDS else 1 / _BEYOND_NOISE
            running = [name for name in running if gain(samples[name], leader).high >= bar]
        if len(running) < 2 or (
            number >= FEWEST_HEAT_ROUNDS and clock() + each * len(running) > deadline
        ):
            break
    return samples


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
    if len(numbers) > 1 and math.isclose(min(numbers), max(numbers), rel_tol=1e-5):
        return f"it is {numbers[0]:g} in every run"
    stated = {
        level: dict(enumerate(run.stated or 0 for run in runs)) for level, runs in readings.items()
    }
    elapsed = {
        level: dict(enumerate(run.elapsed for run in runs)) for level, runs in readings.items()
    }
    for first, second in itertools.permutations(readings, 2):
        by_our_clock = gain(elapsed[first], elapsed[second])
        is_faster = by_our_clock.low > _BEYOND_NOISE and by_our_clock.rounds >= _FEWEST_ROUNDS
        if is_faster and gain(stated[second], stated[first]).low > _BEYOND_NOISE:
            return f"it is higher on {first} than on {second}, where the command takes longer"
    return ""
