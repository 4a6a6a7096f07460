"""A wheel's floor: its lowest level, where the project's own flags move that above the baseline.

It may move no further than the published wheel needs.
"""

import zipfile
from collections.abc import Callable
from pathlib import Path

from allwheel._cpu.levels import Level
from allwheel._driver.protocol import Floor, FloorRule, is_grafted
from allwheel._model.options import Options
from allwheel._source.planner import LevelChoice
from allwheel._wheel.audit import audit
from allwheel._wheel.foreign import binaries_in


def floor_rule(
    options: Options, choice: LevelChoice, published: Path | None, on_progress: Callable[[], None]
) -> FloorRule | None:
    """How high the floor may be. None where the user has named the levels."""
    levels = [level for level in choice.shipped if level not in choice.untested]
    if any(level.name in options.levels for level in choice.shipped):
        return None
    highest = _needed_by(published, levels, on_progress) if published else levels[-1]
    signs = {
        level.name: sorted(
            {name for each in level.signs for name in (*each.macros, each.rust) if name}
        )
        for level in levels
    }
    return FloorRule(highest.name, bool(published), signs)


def is_allowed(floor: Floor, rule: FloorRule | None) -> bool:
    """Whether the floor that the driver reports, which is not trusted, keeps to the rule."""
    if not rule or floor.published_wheel_needs_it != rule.is_published:
        return False
    names, below = list(rule.signs), floor.levels_below
    return (
        0 < len(below) <= names.index(rule.highest)
        and [*below, floor.level] == names[: len(below) + 1]
    )


def _needed_by(wheel: Path, levels: list[Level], on_progress: Callable[[], None]) -> Level:
    """The highest level whose instructions are in a binary that cannot ask the CPU first."""
    with zipfile.ZipFile(wheel) as archive:
        # What auditwheel copied in was not compiled with the project's flags.
        own = [each for each in binaries_in(archive, levels[0].arch) if not is_grafted(each.path)]
        audited = audit(archive, own, on_progress)
    used = {feature for file in audited if not file.checks_cpu for feature in file.above}
    needed = [level for level in levels if any(sign.name in used for sign in level.signs)]
    return needed[-1] if needed else levels[0]
