"""Runs the search on the top level, with real builds and real timings, and builds every level as the winner was."""

from __future__ import annotations

import shutil
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from ..assemble.inventory import Inventory, take_inventory
from ..build.benchmark import Entrant
from ..build.builder import Builder, LevelWheel
from ..build.errands import Errand
from ..build.manner import Manner
from ..build.measuring import Stopwatch
from ..build.training import build_with_profiles
from ..output import StageError, Step, report
from ..protocol import LEVERS, CandidateOutcome, Finding, LevelPlan, Tuning
from .fitness import outline_of, usable_levers
from .search import Costs, Levers, Results, Search

_STEP = Step("tune")
# A candidate whose first run takes this many times as long, and this much more, is taken to hang.
_SLOWEST_CANDIDATE, _START_SECONDS = 5, 30


@dataclass(frozen=True)
class Tuned:
    wheels: list[LevelWheel]
    untuned_lowest: LevelWheel
    """The tests' reference. A fault of the winner must not be excused for being in that too."""
    tuning: Tuning | None = None


def tune(
    builder: Builder, stopwatch: Stopwatch, wheels: list[LevelWheel], inventory: Inventory
) -> Tuned:
    """`wheels` are built as the options say. They are shipped unless a candidate is confirmed as faster."""
    plan, began = builder.plan, time.monotonic()
    start = tuple(
        lever for lever in LEVERS if lever in plan.tuning or (lever == "pgo" and plan.pgo)
    )
    wheels = [_set_aside(builder, each, each.level.name) for each in wheels]
    top = [each for each in wheels if each.level.runs][-1]
    with _STEP.beginning():
        lab = _Lab(builder, stopwatch, start, top, inventory)
        first = stopwatch.time(_STEP, Errand("heat", [lab.entrant(start)]))
        if not first.samples:
            _STEP.say("skipped", "benchmark-command never loaded the wheel")
            report(
                Finding(
                    "not-tuned",
                    "tune",
                    "Nothing was tuned, since benchmark-command never loaded the wheel's compiled"
                    " code.",
                )
            )
            return Tuned(wheels, wheels[0])
        lab.patience = _SLOWEST_CANDIDATE * first.run_seconds + _START_SECONDS
        usable, costs = usable_levers(plan, top, inventory), Costs(top.seconds, first.run_seconds)
        search = Search(lab, start, usable, costs, began + plan.tune_seconds, time.monotonic)
        winner, gain = search.run()
    candidates, seconds = list(search.candidates.values()), round(time.monotonic() - began, 1)
    _STEP.say("passed", _name(winner))
    untuned = Tuned(
        wheels,
        wheels[0],
        Tuning(top.level.name, list(start), None, candidates, seconds, plan.tune_seconds),
    )
    if winner == start:
        return untuned
    _STEP.say(
        "note", f"tune chose {_name(winner)}. Every level is now built that way, and verified."
    )
    try:
        rebuilt = _build(builder, [each.level for each in wheels], Manner(winner))
    except StageError as error:
        report(
            Finding(
                "not-tuned",
                "tune",
                f"The wheel is not tuned: {_name(winner)} won on {top.level.name}, but failed on"
                f" {error.step.level} while it was built for every level. The log of"
                f" {error.step.stage} has the cause.",
            )
        )
        for wheel in wheels:
            Step(error.step.stage, wheel.level.name).say("skipped", "shipped without tuning")
        return untuned
    assert untuned.tuning
    return Tuned(rebuilt, wheels[0], replace(untuned.tuning, shipped=list(winner), gain=gain))


def _name(levers: Levers) -> str:
    return "+".join(levers) or "default"


def _build(builder: Builder, levels: list[LevelPlan], manner: Manner) -> list[LevelWheel]:
    if "pgo" in manner.levers:
        return build_with_profiles(builder, levels, manner)
    return builder.build_levels(levels, manner)


def _set_aside(builder: Builder, wheel: LevelWheel, name: str) -> LevelWheel:
    """The next build of its level empties the level's folder."""
    folder = builder.workspace.work / "candidates" / name
    folder.mkdir(parents=True)
    shutil.move(wheel.path, folder / wheel.path.name)
    return replace(wheel, path=folder / wheel.path.name)


class _Lab:
    def __init__(
        self,
        builder: Builder,
        stopwatch: Stopwatch,
        start: Levers,
        top: LevelWheel,
        inventory: Inventory,
    ) -> None:
        self._builder = builder
        self._stopwatch = stopwatch
        self._start = start
        self._level = top.level
        self._wheels = {start: top}
        self._outline = outline_of(builder.plan, top, inventory)
        self._codes = {self._outline.code}
        self.patience = 0.0

    def entrant(self, levers: Levers) -> Entrant:
        return Entrant(
            _name(levers),
            str(self._wheels[levers].path),
            self._level.name,
            may_fail=levers != self._start,
        )

    def build(self, levers: Levers, deadline: float) -> CandidateOutcome | None:
        builder = self._builder
        if "clang" in levers and not builder.llvm.provide_clang(
            _STEP, builder.plain_variables(_STEP)
        ):
            return "no compiler"
        _STEP.say("note", f"Building the candidate {_name(levers)}.")
        try:
            (wheel,) = _build(builder, [self._level], Manner(levers, deadline=deadline))
            outline = outline_of(builder.plan, wheel, take_inventory(_STEP, builder.plan, [wheel]))
        except StageError as error:
            _STEP.say("log", f"{_name(levers)}: {error}")
            return "did not build"
        if not outline.can_replace(self._outline):
            return "other contents"
        if outline.code in self._codes:
            return "same code"
        self._codes.add(outline.code)
        self._wheels[levers] = _set_aside(builder, wheel, _name(levers))
        return None

    def heat(self, candidates: Sequence[Levers], seconds: float) -> Results:
        return self._time("heat", candidates, seconds)

    def duel(self, candidates: Sequence[Levers], seconds: float) -> Results:
        return self._time("duel", candidates, seconds)

    def _time(
        self, kind: Literal["heat", "duel"], candidates: Sequence[Levers], seconds: float
    ) -> Results:
        by_name = {_name(levers): levers for levers in candidates}
        _STEP.say(
            "note",
            f"{'Timing' if kind == 'heat' else 'Confirming on fresh timings:'}"
            f" {', '.join(by_name)}.",
        )
        answer = self._stopwatch.time(
            _STEP, Errand(kind, list(map(self.entrant, candidates)), seconds, self.patience)
        )
        failed: dict[Levers, CandidateOutcome] = {
            by_name[name]: "other results" if name in answer.differing else "did not run"
            for name in answer.failed
        }
        return Results({by_name[name]: times for name, times in answer.samples.items()}, failed)
