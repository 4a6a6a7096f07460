"""The search of tune, on a simulated machine whose clock, builds and noise come from a seed."""

import math
import random

import pytest

from allwheel._driver.benchmark.rounds import gain, head_to_head, screen
from allwheel._driver.protocol import LEVERS
from allwheel._driver.tune.search import Costs, Search, Timings, confirms
from allwheel._model.speed import speed_verdict

# Those of a project that builds at -O3, with no further options.
USUAL_LEVERS = set(LEVERS) - {"O3", "reorder-math"}


class Machine:
    def __init__(self, seed, speeds=(), *, noise=0.1, costs=None, broken=(), crashing=()):
        """`speeds` are what each lever multiplies the speed by."""
        self.random, self.now = random.Random(seed), 0.0
        self.speeds, self.noise, self.costs = dict(speeds), noise, costs or Costs(build=10, run=1)
        self.broken, self.crashing = set(broken), set(crashing)
        self.built = []

    def clock(self):
        return self.now

    def time_once(self, levers):
        if self.crashing & set(levers):
            return math.inf
        # The machine drifts, and now and then stalls.
        pace = (1 + 0.2 * math.sin(self.now / 50)) * (1 + self.noise * self.random.expovariate(1))
        seconds = self.costs.run * pace / math.prod(self.speeds.get(lever, 1) for lever in levers)
        self.now += seconds
        return seconds

    def build(self, levers, deadline):
        self.built.append(levers)
        self.now = min(self.now + self.costs.build * (2.5 if "pgo" in levers else 1), deadline)
        return "did not build" if self.now == deadline or self.broken & set(levers) else None

    def time(self, schedule, candidates, seconds):
        how = screen if schedule == "screen" else head_to_head
        deadline = self.now + seconds
        failed = {
            levers: "did not run" for levers in candidates if math.isinf(self.time_once(levers))
        }
        return Timings(how(candidates, self.time_once, deadline - self.now, self.clock), failed)

    def search(self, budget=900, start=(), usable=USUAL_LEVERS):
        search = Search(self, start, usable, self.costs, budget, self.clock)
        winner, confirmed = search.run()
        return (
            winner,
            confirmed,
            {"+".join(levers): each.outcome for levers, each in search.candidates.items()},
        )


@pytest.mark.parametrize("seed", range(5))
def test_levers_that_gain_are_found_and_combined_and_one_that_loses_is_not(seed):
    speeds = {
        "pgo": 1.2,
        "clang": 1.1,
        "lto": 1.1,
        "unroll": 1.1,
        "vector-256": 0.8,
        "vector-512": 0.9,
    }
    winner, confirmed, outcomes = Machine(seed, speeds, noise=0.03).search()
    assert winner == ("clang", "pgo", "lto", "local-binding", "unroll")
    assert confirmed.ratio == pytest.approx(1.2 * 1.1**3, rel=0.05)
    assert sorted(outcomes.values()) == ["lost"] * 7 + ["won"]


def test_a_clear_loser_gets_the_fewest_turns():
    machine = Machine(0, {"slow": 0.5})
    samples = screen([(), ("same",), ("slow",)], machine.time_once, 1000, machine.clock)
    assert len(samples["slow",]) == 3 < len(samples[()])


@pytest.mark.parametrize("noise", [0.01, 0.1, 0.7])
def test_of_forty_searches_among_identical_candidates_at_most_three_claim_a_gain(noise):
    assert sum(bool(Machine(seed, noise=noise).search()[0]) for seed in range(40)) <= 3


@pytest.mark.parametrize("seconds", [0, 40, 1000])
@pytest.mark.parametrize("noise", [0.01, 0.1, 0.7])
def test_of_forty_duels_of_identical_wheels_at_most_three_claim_a_gain(noise, seconds):
    machine = Machine(0, noise=noise)
    duels = [
        head_to_head([("a",), ("b",)], machine.time_once, seconds, machine.clock).values()
        for _ in range(400)
    ]
    assert sum(confirms(*times) for times in duels) <= 15
    assert sum(speed_verdict(gain(*times)) == "faster" for times in duels) <= 30


def stalls(generator, runs):
    """Half of all runs take up to 70% longer."""
    return [1 + generator.choice([0, generator.uniform(0, 0.7)]) for _ in range(runs)]


def bursts(generator, runs):
    """A neighbour is busy for some runs in a row, and then quiet for as long."""
    is_busy, paces = generator.random() < 0.5, []
    for _ in range(runs):
        is_busy ^= generator.random() < 0.15
        paces.append(1 + generator.expovariate(100) + is_busy * generator.uniform(0.1, 0.7))
    return paces


def confirmations(noise, speed, trials=400, rounds=15):
    """How many duels confirm a candidate that has this speed."""
    generator, confirmed = random.Random(0), 0
    for _ in range(trials):
        paces, times = iter(noise(generator, 2 * rounds)), {1: {}, -1: {}}
        for number in range(rounds):
            for side in (1, -1) if number % 2 else (-1, 1):
                times[side][number] = next(paces) * generator.gauss(1, 0.005)
        ours = {number: seconds / speed for number, seconds in times[1].items()}
        confirmed += confirms(ours, times[-1])
    return confirmed


@pytest.mark.parametrize("noise", [stalls, bursts])
def test_on_a_busy_machine_a_small_gain_is_confirmed_and_a_false_one_is_not(noise):
    assert confirmations(noise, 1.05) >= 260
    assert confirmations(noise, 1) <= 8


def test_a_candidate_that_was_only_lucky_is_not_confirmed():
    class Lucky(Machine):
        def time(self, schedule, candidates, seconds):
            if schedule == "head to head":
                self.speeds.clear()
            return super().time(schedule, candidates, seconds)

    results = [Lucky(seed, {"pgo": 1.5}).search(usable=["pgo"]) for seed in range(40)]
    assert results.count(((), None, {"pgo": "not confirmed"})) >= 37


@pytest.mark.parametrize(
    ("build", "run"), [(10, 1), (100, 1), (10, 10), (200, 20), (1000, 1), (10, 100)]
)
def test_the_budget_is_kept(build, run):
    for seed in range(10):
        machine = Machine(seed, {"pgo": 1.3, "lto": 1.1}, costs=Costs(build, run))
        winner, _, outcomes = machine.search(budget=900)
        # No one can know that the last round will stall.
        assert machine.now <= 900 + run
        assert ("no time" in outcomes.values()) or "pgo" in winner


def test_a_short_budget_goes_to_the_likeliest_gain():
    winner, _, outcomes = Machine(0, {"pgo": 1.3}, costs=Costs(100, 1)).search(budget=400)
    assert (winner, outcomes["clang+pgo"]) == (("pgo",), "no time")


def test_candidates_that_fail_cost_only_themselves():
    winner, _, outcomes = Machine(0, {"pgo": 1.3}, broken=["clang"], crashing=["lto"]).search(
        usable=["pgo", "clang", "lto"]
    )
    assert winner == ("pgo",)
    assert outcomes == {
        "pgo": "won",
        "clang+pgo": "did not build",
        "clang": "did not build",
        "pgo+lto": "did not run",
    }


def test_the_users_own_levers_stay_and_unfit_ones_are_not_tried():
    machine = Machine(0)
    machine.search(start=("unroll",), usable=["lto", "unroll"])
    assert machine.built == [("lto", "unroll")]
