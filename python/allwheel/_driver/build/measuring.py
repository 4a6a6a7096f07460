"""What a build learns from timing: which levels earn their size, and how we compare with the published wheel."""

from __future__ import annotations

import csv
import zipfile
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..output import Step, report
from ..protocol import BuildPlan, Finding, Gain
from .benchmark import Entrant
from .builder import LevelWheel
from .errands import Answer, Errand, have_run
from .timing import gain, judge

_DUEL_SECONDS = 120
# A first run that takes this many times as long as ours did, and this much more, is taken to hang.
_SLOWEST_PUBLISHED, _START_SECONDS = 20, 60


@dataclass(frozen=True)
class Timing:
    gains: dict[str, Gain] = field(default_factory=dict)
    """Over the lowest level."""
    pruned: list[str] = field(default_factory=list)


class Stopwatch:
    def __init__(self, plan: BuildPlan) -> None:
        self._plan = plan
        self._time_whole = False
        self._run_seconds = 0.0

    def time(self, step: Step, errand: Errand) -> Answer:
        answer = have_run(self._plan, step, replace(errand, time_whole=self._time_whole))
        self._run_seconds = max(self._run_seconds, answer.run_seconds)
        if answer.misstates:
            self._time_whole = True
            report(
                Finding(
                    "not-timed",
                    "seconds",
                    "The number that benchmark-command prints last is not its seconds, so the whole"
                    " command was timed instead. The log of the benchmark says why.",
                )
            )
        return answer

    def time_levels(self, wheels: list[LevelWheel]) -> Timing:
        entrants = [
            Entrant(each.level.name, str(each.path), each.level.name)
            for each in wheels
            if each.level.runs
        ]
        with Step("benchmark").beginning() as step:
            samples = self.time(step, Errand("levels", entrants)).samples
        if not samples:
            step.say("skipped", "benchmark-command never loaded the wheel")
            report(
                Finding(
                    "not-timed",
                    "levels",
                    "benchmark-command never loaded the wheel's compiled code, so the levels were"
                    " not timed and all are shipped. It must use the environment's python, keep its"
                    " variables, and not import the source tree.",
                )
            )
            return Timing()
        step.say("passed")
        gains = {
            level: gain(seconds, samples[entrants[0].name]) for level, seconds in samples.items()
        }
        return Timing(
            gains, judge(samples, [level.name for level in self._plan.levels if level.named])[0]
        )

    def time_against_published(self, wheels: list[LevelWheel], tree: Path) -> Gain | None:
        """Times the assembled `tree`, since some of its binaries may have stayed at the baseline."""
        plan, workspace = self._plan, self._plan.workspace
        level = [each.level.name for each in wheels if each.level.runs][-1]
        ours = _as_wheel(tree, workspace.work / "assembled" / wheels[0].path.name)
        paths = {"ours": ours, "published": workspace.toolbox / plan.published}
        entrants = [Entrant(name, str(path), level, may_fail=True) for name, path in paths.items()]
        # The command may wait for a network that it has had until now.
        patience = _SLOWEST_PUBLISHED * self._run_seconds + _START_SECONDS
        with Step("benchmark").running() as step:
            answer = self.time(step, Errand("duel", entrants, _DUEL_SECONDS, patience))
        if answer.samples and not answer.failed:
            return gain(answer.samples["ours"], answer.samples["published"])
        if answer.failed == ["published"]:
            why = "it cannot be installed here, or benchmark-command fails on it"
        else:
            why = "benchmark-command did not run beside it" + (
                ", with no network" if workspace.in_container else ""
            )
        report(
            Finding(
                "not-timed",
                "published",
                f"The published wheel was not timed: {why}. The log of the benchmark has the"
                " cause.",
            )
        )
        return None


def _as_wheel(tree: Path, wheel: Path) -> Path:
    files = [str(path.relative_to(tree)) for path in tree.rglob("*") if path.is_file()]
    record = next(tree.glob("*.dist-info")).relative_to(tree) / "RECORD"
    wheel.parent.mkdir()
    # The tree's own RECORD lacks the variants.
    with wheel.with_name("RECORD").open("w", newline="", encoding="utf-8") as listing:
        csv.writer(listing).writerows((name, "", "") for name in files)
    with zipfile.ZipFile(wheel, "w", strict_timestamps=False) as archive:
        archive.write(listing.name, record)
        for name in set(files) - {str(record)}:
            archive.write(tree / name, name)
    return wheel
