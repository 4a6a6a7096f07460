"""Runs the search on the top level with real builds, and builds every level as the winner was."""

from __future__ import annotations

import time
from collections.abc import Sequence

from ..assemble.inventory import Inventory, take_inventory
from ..benchmark.runs import TimedWheel
from ..benchmark.stopwatch import Stopwatch
from ..benchmark.tasks import Schedule
from ..benchmark.training import build_wheels
from ..build.builder import Builder, LevelWheel
from ..output import StageError, Step, report, send
from ..protocol import CandidateOutcome, Finding, Message, Tuning
from ..toolchain.shims import BuildMode
from .search import Costs, Levers, Search, Timings
from .suitability import surface_of, usable_levers

_STEP = Step("tune")
# A candidate whose first run takes this many times as long, and this much more, is taken to hang.
_SLOWEST_CANDIDATE, _START_SECONDS = 5, 30


def tune(
    builder: Builder, stopwatch: Stopwatch, wheels: list[LevelWheel], inventory: Inventory
) -> list[LevelWheel]:
    """The wheels to ship, which are `wheels` unless a candidate is confirmed as faster."""
    plan, start, began = builder.plan, builder.mode.levers, time.monotonic()
    top = [each for each in wheels if each.level.runs][-1]
    with _STEP.beginning():
        evaluator = _Evaluator(builder, stopwatch, top, inventory)
        first = stopwatch.time(_STEP, "screen", [evaluator.wheel_of(start)])
        if not first.samples:
            _STEP.say("skipped", "benchmark-command never loaded the wheel")
            message = (
                "Nothing was tuned, since benchmark-command never loaded the wheel's compiled code."
            )
            report(Finding("not-tuned", "tune", message))
            return wheels
        evaluator.patience = _SLOWEST_CANDIDATE * first.run_seconds + _START_SECONDS
        usable, costs = usable_levers(plan, top, inventory), Costs(top.seconds, first.run_seconds)
        search = Search(evaluator, start, usable, costs, began + plan.tune_seconds, time.monotonic)
        winner, gain = search.run()
    candidates, seconds = list(search.candidates.values()), round(time.monotonic() - began, 1)
    tuning = Tuning(top.level.name, list(winner), gain, candidates, seconds, plan.tune_seconds)
    send(Message(tuning=tuning))
    name = _name(winner)
    _STEP.say("passed", name)
    if winner == start:
        return wheels
    _STEP.say("note", f"tune chose {name}. Every level is now built that way, and verified.")
    return build_wheels(builder, [each.level for each in wheels], BuildMode(winner))


def _name(levers: Levers) -> str:
    return "+".join(levers) or "default"


class _Evaluator:
    """Builds and times the candidates of a `Search`, on the level of `top`."""

    def __init__(
        self, builder: Builder, stopwatch: Stopwatch, top: LevelWheel, inventory: Inventory
    ) -> None:
        self._builder = builder
        self._stopwatch = stopwatch
        self._level = top.level
        self._paths = {builder.mode.levers: top.path}
        self._surface = surface_of(builder.plan, top, inventory)
        self._codes = {self._surface.code}
        self.patience = 0.0

    def wheel_of(self, levers: Levers) -> TimedWheel:
        may_fail = levers != self._builder.mode.levers
        return TimedWheel(_name(levers), str(self._paths[levers]), self._level.name, may_fail)

    def build(self, levers: Levers, deadline: float) -> CandidateOutcome | None:
        plan, environment = self._builder.plan, self._builder.environment
        if "clang" in levers and not environment.provide_clang(_STEP):
            return "no compiler"
        _STEP.say("note", f"Building the candidate {_name(levers)}.")
        try:
            mode = BuildMode(levers, deadline=deadline)
            (wheel,) = build_wheels(self._builder, [self._level], mode)
            surface = surface_of(plan, wheel, take_inventory(_STEP, plan, [wheel]))
        except StageError as error:
            _STEP.say("log", f"{_name(levers)}: {error}")
            return "did not build"
        if not surface.can_replace(self._surface):
            return "other contents"
        if surface.code in self._codes:
            return "same code"
        self._codes.add(surface.code)
        self._paths[levers] = wheel.path
        return None

    def time(self, schedule: Schedule, candidates: Sequence[Levers], seconds: float) -> Timings:
        by_name = {_name(levers): levers for levers in candidates}
        doing = "Timing" if schedule == "screen" else "Confirming on fresh timings:"
        _STEP.say("note", f"{doing} {', '.join(by_name)}.")
        wheels = list(map(self.wheel_of, candidates))
        reply = self._stopwatch.time(_STEP, schedule, wheels, seconds, self.patience)
        return Timings(
            {by_name[name]: times for name, times in reply.samples.items()},
            {
                by_name[name]: "other results" if name in reply.differing else "did not run"
                for name in reply.failed
            },
        )
