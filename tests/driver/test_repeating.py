"""Which failures of found tests count. Each case is a function that says which fail in a run."""

from contextlib import nullcontext
from itertools import count
from types import SimpleNamespace

from allwheel._driver.output import Step
from allwheel._driver.verify.found.repeating import Repeater
from allwheel._driver.verify.found.runs import Outcomes, Result

TESTS = ["a.py::damages", "b.py::suffers", "b.py::other"]


def repeater_for(fails, seconds=3600):
    def run(level, names):
        failing = fails(level == "ours", names)
        return Outcomes({name: Result("failed" if name in failing else "passed") for name in names})

    reference = SimpleNamespace(level="theirs", installed=nullcontext)
    return Repeater(Step("verify", "ours"), run, reference, dict.fromkeys(TESTS, 0), seconds)


def test_a_bug_that_shows_only_after_another_files_test():
    repeater = repeater_for(
        lambda is_ours, names: TESTS[1:2] if is_ours and TESTS[0] in names else []
    )
    assert repeater.guilty(TESTS[1:2]) == TESTS[1:2]


def test_a_test_that_suffers_so_on_the_reference_too():
    repeater = repeater_for(lambda _, names: TESTS[1:2] if TESTS[0] in names else [])
    assert (repeater.guilty(TESTS[1:2]), repeater.cleared) == ([], {TESTS[1]})


def test_running_out_of_time_does_not_convict_on_fewer_runs(monkeypatch):
    runs, clock = count(), SimpleNamespace(monotonic=lambda: 0)
    monkeypatch.setattr("allwheel._driver.verify.found.repeating.time", clock)

    def fails(is_ours, _):
        clock.monotonic = lambda: 2
        return TESTS if next(runs) < 4 and is_ours else []

    repeater = repeater_for(fails, seconds=1)
    assert (repeater.guilty(TESTS), repeater.cleared) == ([], {TESTS[0]})
