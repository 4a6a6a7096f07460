"""Builds the levels from the project's own floor up: the level that its flags ask for on all of its code."""

from __future__ import annotations

from dataclasses import dataclass

from ..benchmark.training import build_wheels
from ..build.builder import Builder, LevelWheel
from ..output import StageError, Step
from ..protocol import KEEP_PUBLISHED, BuildPlan, Floor, LevelPlan
from .guards import flags_on_everything, refuse_flags_on_everything, seen_binaries
from .inventory import Inventory, take_inventory


@dataclass(frozen=True)
class Levels:
    lowest: LevelPlan
    compiled: list[LevelWheel]
    """If the published wheel is the lowest level, only those above it."""
    inventory: Inventory
    """Of those."""
    floor: Floor | None


def build_from_floor(builder: Builder, step: Step) -> Levels:
    plan, rule = builder.plan, builder.plan.floor_rule
    names = [level.name for level in plan.levels]
    published = int(plan.builds_on_published)
    _require_level_above(step, plan, published)
    levels = plan.levels[published:]
    wheels = build_wheels(builder, levels, builder.mode)
    inventory = take_inventory(step, plan, wheels)
    needed, flags = _needed(plan, inventory, wheels[0])
    highest = names.index(rule.highest) if rule else 0
    if (
        not rule
        or not 0 < needed <= highest
        or flags_on_everything(inventory.binaries, wheels[needed - published :])[0]
    ):
        why = (
            f"The published wheel shows no need of {names[needed]}.\n"
            if rule and needed > highest
            else ""
        )
        refuse_flags_on_everything(inventory.binaries, wheels, why)
        return Levels(plan.levels[0], wheels, inventory, None)
    _require_level_above(step, plan, needed + published)
    floor = Floor(names[needed], flags, names[:needed], rule.is_published)
    return Levels(
        plan.levels[needed], wheels[needed:], take_inventory(step, plan, wheels[needed:]), floor
    )


def _require_level_above(step: Step, plan: BuildPlan, first_compiled: int) -> None:
    if first_compiled == len(plan.levels):
        cause = (
            f"keep the published wheel. It serves {plan.levels[-1].name}, and no higher level was"
            " to be built. Name a higher one with --levels, or compile this one anew with"
            " --from-source."
        )
        raise StageError(step, cause, code=KEEP_PUBLISHED)


def _needed(plan: BuildPlan, inventory: Inventory, wheel: LevelWheel) -> tuple[int, list[str]]:
    """The position of the level that even the least demanding compile asks for, and that compile's flags."""
    names = [level.name for level in plan.levels]
    needs: list[tuple[int, list[str]]] = []
    for binary in seen_binaries(inventory.binaries, wheel):
        parts = wheel.records.parts_of(binary.by_level[wheel.level.name].build_id)
        asked = [part.asks_for for part in parts if not part.only_assembles]
        needs += [(names.index(each[0]), each[1:]) if each else (0, []) for each in asked or [[]]]
    return min(needs, key=lambda need: (need[0], len(need[1])), default=(0, []))
