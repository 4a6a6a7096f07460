"""Noise must not decide which levels are shipped."""

import random

import pytest

from allwheel._driver.timing import gain, judge


def samples(generator, seconds, noise, rounds=21):
    return {level: [each * (1 + noise * generator.random()) for _ in range(rounds)] for level, each in seconds.items()}


def test_each_level_is_judged_against_the_last_one_kept():
    measured = samples(random.Random(0), {"a": 1, "slower": 1.3, "no better": 1.1, "faster": 0.5, "equal": 0.5}, 0.01)
    assert judge(measured, named=[]) == (["slower", "no better", "equal"], False)
    assert judge(measured, named=["slower"])[0] == ["equal"]


def test_heavy_noise_almost_never_loses_a_faster_level():
    generator = random.Random(0)
    lost = sum(bool(judge(samples(generator, {"a": 1, "b": 0.85}, 0.7), [])[0]) for _ in range(300))
    assert lost <= 1


@pytest.mark.parametrize("rounds", [5, 10, 21])
def test_the_interval_holds_the_true_gain_nine_times_in_ten(rounds):
    generator = random.Random(rounds)
    trials = (samples(generator, {"a": 2, "b": 1}, 0.5, rounds) for _ in range(500))
    assert sum(each.low <= 2 <= each.high for each in (gain(trial["b"], trial["a"]) for trial in trials)) >= 450
