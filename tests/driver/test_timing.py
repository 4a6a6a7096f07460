"""Noise must not decide which levels are shipped."""

import random

import pytest

from allwheel._driver.benchmark.rounds import Reading, doubt_about_stated, gain, judge, rank_levels


def timer(generator, seconds, noise):
    return lambda level: seconds[level] * (1 + noise * generator.random())


def left_out(generator, seconds, noise, named=()):
    return judge(rank_levels(list(seconds), named, timer(generator, seconds, noise)), named)[0]


def test_each_level_is_judged_against_the_last_one_kept():
    seconds = {"a": 1, "slower": 1.3, "no better": 1.1, "faster": 0.5, "equal": 0.5}
    assert left_out(random.Random(0), seconds, 0.01) == ["slower", "no better", "equal"]
    assert left_out(random.Random(0), seconds, 0.01, named=["slower"]) == ["equal"]


def test_heavy_noise_almost_never_loses_a_faster_level():
    generator = random.Random(0)
    assert sum(bool(left_out(generator, {"a": 1, "b": 0.85}, 0.7)) for _ in range(300)) <= 1


def test_heavy_noise_almost_never_keeps_a_slower_level():
    generator = random.Random(0)
    assert sum(not left_out(generator, {"a": 1, "b": 1.1}, 0.7) for _ in range(300)) <= 3


def test_only_the_levels_in_doubt_get_more_rounds():
    seconds = {"slow": 4, "a": 1, "b": 1}
    samples = rank_levels(list(seconds), [], timer(random.Random(0), seconds, 0.7))
    assert len(samples["slow"]) == 5 < len(samples["a"]) == len(samples["b"])


@pytest.mark.parametrize("rounds", [5, 10, 21])
def test_the_interval_holds_the_true_gain_nine_times_in_ten(rounds):
    time_once = timer(random.Random(rounds), {"a": 2, "b": 1}, 0.5)
    gains = [
        gain(*({number: time_once(level) for number in range(rounds)} for level in "ba"))
        for _ in range(500)
    ]
    assert sum(each.low <= 2 <= each.high for each in gains) >= 450


@pytest.mark.parametrize(
    ("slow", "fast", "doubt"),
    [
        (3.1, 0.9, ""),
        (None, None, ""),
        (81723, 81723, "it printed 81723 in a run of 4 s"),
        (0.5, 0.5000000001, "it is 0.5 in every run"),
        (250, 1175, "it printed 250 in a run of 4 s"),
        (0.25, 1.1, "it is higher on fast than on slow, where the command takes longer"),
        (3.1, None, "some runs print none"),
        (0, 0, "it printed 0 in a run of 4 s"),
    ],
    ids=[
        "seconds",
        "words",
        "checksum",
        "small checksum",
        "rate",
        "small rate",
        "now and then",
        "zero",
    ],
)
def test_a_printed_number_counts_as_seconds_only_if_it_can_be(slow, fast, doubt):
    assert (
        doubt_about_stated({"slow": [Reading(4, slow)] * 5, "fast": [Reading(1.5, fast)] * 5})
        == doubt
    )
