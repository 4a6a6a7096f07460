"""Builds the levels from the project's own floor up: the level that its flags ask for on all of its code."""

from __future__ import annotations

from dataclasses import dataclass

from ..build.builder import Builder, LevelWheel
from ..build.training import build_with_profiles
from ..output import Step
from ..protocol import BuildPlan, Floor
from .guards import flags_on_everything, refuse_flags_on_everything, seen_binaries
from .inventory import Inventory, take_inventory


@dataclass(frozen=True)
class Levels:
    wheels: list[LevelWheel]
    inventory: Inventory
    floor: Floor | None


def build_from_floor(builder: Builder, step: Step) -> Levels:
    plan, rule = builder.plan, builder.plan.floor_rule
    names = [level.name for level in plan.levels]
    highest = names.index(rule.highest) if rule else 0
    # A level that the published wheel does not run on waits until the others show that the project allows it.
    start = highest if rule and rule.is_published and not (plan.pgo or builder.in_place) else 0
    wheels = (
        build_with_profiles(builder, plan.levels, builder.manner)
        if plan.pgo
        else builder.build_levels(plan.levels[start:])
    )
    while True:
        inventory = take_inventory(step, plan, wheels)
        needed, flags = _needed(plan, inventory, wheels[0])
        if needed >= start:
            break
        wheels = [*builder.build_levels(plan.levels[needed:start]), *wheels]
        start = needed

    from_floor = wheels[needed - start :]
    if not rule or not 0 < needed <= highest or flags_on_everything(inventory.binaries, from_floor)[0]:
        why = f"The published wheel shows no need of {names[needed]}.\n" if rule and needed > highest else ""
        refuse_flags_on_everything(inventory.binaries, wheels, why)
        return Levels(wheels, inventory, None)
    for name in names[:start]:
        Step("compile", name).say("skipped", f"the project needs {names[needed]}")
    floor = Floor(names[needed], flags, names[:needed], rule.is_published)
    return Levels(from_floor, inventory if needed == start else take_inventory(step, plan, from_floor), floor)


def _needed(plan: BuildPlan, inventory: Inventory, wheel: LevelWheel) -> tuple[int, list[str]]:
    """The position of the level that even the least demanding compile asks for, and that compile's flags."""
    names = [level.name for level in plan.levels]
    needs: list[tuple[int, list[str]]] = []
    for binary in seen_binaries(inventory.binaries, wheel):
        parts = wheel.records.parts_of(binary.by_level[wheel.level.name].build_id)
        asked = [part.asks_for for part in parts if not part.only_assembles]
        needs += [(names.index(each[0]), each[1:]) if each else (0, []) for each in asked or [[]]]
    return min(needs, key=lambda need: (need[0], len(need[1])), default=(0, []))
