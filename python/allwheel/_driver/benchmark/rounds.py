"""The arithmetic of timing in interleaved rounds: who runs how often, and what the times show."""

from __future__ import annotations

import itertools
import math
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, TypeVar

from ..protocol import Gain

_FEWEST_ROUNDS, _MOST_ROUNDS = 5, 101
_BUDGET_SECONDS = 300
HEAD_TO_HEAD_SECONDS = 120
FEWEST_PAIRED_ROUNDS, _MOST_PAIRED_ROUNDS = 7, 41
FEWEST_SCREENING_ROUNDS, _MOST_SCREENING_ROUNDS = 3, 25
# A level must be able to gain this much to be worth its bytes.
_WORTHWHILE = 1.03
# Levels are judged after every round, which gives noise many chances.
_WRONG_AT_ONE_LOOK = 0.01
_BEYOND_NOISE = 1.15
# Allows for a time that was rounded up.
_SLACK_SECONDS = 0.05

# One wheel's seconds, by the number of the round. That is text if it came through JSON.
Times = dict[Any, float]
Samples = dict[str, Times]
Clock = Callable[[], float]
_Name = TypeVar("_Name")


@dataclass(frozen=True)
class Reading:
    """The two clocks of one run."""

    elapsed: float
    stated: float | None
    """The last line of its output, if that is a number."""

    @property
    def is_possible(self) -> bool:
        """Whether it may have stated its seconds: no part of a run takes longer than the whole."""
        return self.stated is not None and 0 < self.stated <= self.elapsed + _SLACK_SECONDS


def gain(seconds: Times, reference: Times, tail: float = 0.05) -> Gain:
    """The ratio of each side's better runs, since a busy machine only ever adds time.

    `tail` is the chance that the truth lies below its interval, and the chance that it lies above.
    That interval is a precedence test's, which assumes nothing about the shape of the noise.
    """
    rounds = seconds.keys() & reference.keys()
    ours, theirs = (sorted(times[number] for number in rounds) for times in (seconds, reference))
    count = len(rounds)
    # Between equals, the chance that the best `lead` of all runs are one side's is within `tail`.
    lead = 1
    while lead < count and math.comb(count, lead) > tail * math.comb(2 * count, lead):
        lead += 1
    better = min(lead, count // 3 or 1)
    ratio = sum(theirs[:better]) / sum(ours[:better])
    return Gain(ratio, theirs[0] / ours[lead - 1], theirs[lead - 1] / ours[0], count)


def judge(samples: Samples, named: Collection[str]) -> tuple[list[str], set[str]]:
    """The levels to leave out, and those that need more rounds. In doubt, a level stays."""
    below, *higher = samples
    pruned, in_doubt = [], set()
    for level in higher:
        measured = gain(samples[level], samples[below], _WRONG_AT_ONE_LOOK)
        if level not in named and measured.high < _WORTHWHILE:
            pruned.append(level)
            continue
        if level not in named and measured.low <= 1:
            in_doubt |= {below, level}
        below = level
    return pruned, in_doubt


def _run_round(
    samples: Samples, names: Sequence[str], number: int, time_once: Callable[[str], float]
) -> None:
    """Every other round goes backwards, so that a drift of the machine favours nobody."""
    for name in names[:: 1 if number % 2 else -1]:
        samples.setdefault(name, {})[number] = time_once(name)


def rank_levels(
    levels: Sequence[str], named: Collection[str], time_once: Callable[[str], float]
) -> Samples:
    """Times the levels. After the first rounds, only those still too close to call go on."""
    samples: Samples = {}
    running = set(levels)
    deadline = time.monotonic() + _BUDGET_SECONDS
    for number in range(1, _MOST_ROUNDS + 1):
        _run_round(samples, [level for level in levels if level in running], number, time_once)
        if number >= _FEWEST_ROUNDS:
            _, running = judge(samples, named)
            if not running or time.monotonic() > deadline:
                break
    return samples


def head_to_head(
    names: Sequence[str],
    time_once: Callable[[str], float],
    seconds: float,
    clock: Clock = time.monotonic,
) -> Samples:
    """Times them until the clock says stop. To stop at a good round would make a gain of noise."""
    samples: Samples = {}
    start = clock()
    for number in range(1, _MOST_PAIRED_ROUNDS + 1):
        _run_round(samples, names, number, time_once)
        if number >= FEWEST_PAIRED_ROUNDS and (clock() - start) * (number + 1) / number > seconds:
            break
    return samples


def leader_of(samples: Mapping[_Name, Times]) -> _Name:
    """The one whose worst comparison is the best. They need not all have run for as long."""
    return max(
        samples,
        key=lambda name: min(gain(samples[name], other).ratio for other in samples.values()),
    )


def screen(
    names: Sequence[str],
    time_once: Callable[[str], float],
    seconds: float,
    clock: Clock = time.monotonic,
) -> Samples:
    """Finds the fastest. One that is clearly behind the leader gets no more turns."""
    samples: Samples = {}
    running, deadline = list(names), clock() + seconds
    for number in range(1, _MOST_SCREENING_ROUNDS + 1):
        began = clock()
        _run_round(samples, running, number, time_once)
        each = (clock() - began) / len(running)
        running = [name for name in running if math.isfinite(samples[name][number])]
        if running and number >= FEWEST_SCREENING_ROUNDS:
            leader = samples[leader_of({name: samples[name] for name in running})]
            # A few rounds prove little, so they drop only what is far behind.
            bar = 1 if number > _FEWEST_ROUNDS else 1 / _BEYOND_NOISE
            running = [name for name in running if gain(samples[name], leader).high >= bar]
        if len(running) < 2 or (
            number >= FEWEST_SCREENING_ROUNDS and clock() + each * len(running) > deadline
        ):
            break
    return samples


def doubt_about_stated(readings: Mapping[str, Sequence[Reading]]) -> str:
    """Why the numbers that the runs printed are not their seconds. Empty if they may be."""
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
    stated, elapsed = (
        {name: dict(enumerate(map(attrgetter(clock), runs))) for name, runs in readings.items()}
        for clock in ("stated", "elapsed")
    )
    for first, second in itertools.permutations(readings, 2):
        by_our_clock = gain(elapsed[first], elapsed[second], _WRONG_AT_ONE_LOOK)
        is_faster = by_our_clock.low > _BEYOND_NOISE and by_our_clock.rounds >= _FEWEST_ROUNDS
        if is_faster and gain(stated[second], stated[first]).low > _BEYOND_NOISE:
            return f"it is higher on {first} than on {second}, where the command takes longer"
    return ""
