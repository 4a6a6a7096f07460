"""Builds the levels from the project's floor up.

The floor is the level that the project's flags ask for on all of its code. The wheel either starts
there, or is refused.
"""

from __future__ import annotations

from dataclasses import dataclass

from ..benchmark.training import build_wheels
from ..build.builder import Builder, LevelWheel
from ..output import StageError, Step
from ..protocol import KEEP_PUBLISHED, BuildPlan, Floor, LevelPlan
from .guards import flags_on_everything, refusal, seen_build_ids
from .inventory import Inventory, take_inventory


@dataclass(frozen=True)
class Levels:
    """The levels that the wheel will hold."""

    lowest: LevelPlan
    compiled: list[LevelWheel]
    """If the published wheel is the lowest level, only those above it."""
    inventory: Inventory
    """Of the compiled ones."""
    floor: Floor | None


def build_from_floor(builder: Builder, step: Step) -> Levels:
    plan, rule = builder.plan, builder.plan.floor_rule
    names = [level.name for level in plan.levels]
    published = int(plan.builds_on_published)
    _require_level_above(step, plan, published)
    levels = plan.levels[published:]
    wheels = build_wheels(builder, levels, builder.mode)
    inventory = take_inventory(step, plan, wheels)
    needed, flags = _least_need(names, inventory, wheels[0])
    explanation = ""
    if rule and needed > names.index(rule.highest):
        explanation = f"The published wheel shows no need of {names[needed]}.\n"
    elif rule and needed and not flags_on_everything(inventory, wheels[needed - published]):
        _require_level_above(step, plan, needed + published)
        floor, wheels = (
            Floor(names[needed], flags, names[:needed], rule.is_published),
            wheels[needed:],
        )
        return Levels(plan.levels[needed], wheels, take_inventory(step, plan, wheels), floor)
    if flags_on_everything(inventory, wheels[0]):
        raise refusal(inventory, wheels, explanation)
    return Levels(plan.levels[0], wheels, inventory, None)


def _require_level_above(step: Step, plan: BuildPlan, first_compiled: int) -> None:
    if first_compiled == len(plan.levels):
        cause = (
            f"keep the published wheel. It serves {plan.levels[-1].name}, and no higher level was "
            "to be built. Name a higher one with --levels, or compile this one anew with "
            "--from-source."
        )
        raise StageError(step, cause, code=KEEP_PUBLISHED)


def _least_need(names: list[str], inventory: Inventory, wheel: LevelWheel) -> tuple[int, list[str]]:
    """The index of the level that the least demanding compile asks for, and its flags."""
    needs: list[tuple[int, list[str]]] = []
    for parts in map(wheel.records.parts_of, seen_build_ids(inventory, wheel)):
        asked = [part.asks_for for part in parts if not part.only_assembles]
        if not asked or not all(asked):
            return 0, []
        needs += [(names.index(level), flags) for level, *flags in asked]
    return min(needs, key=lambda need: (need[0], len(need[1])), default=(0, []))
