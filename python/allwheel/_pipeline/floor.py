"""How far up a project's own flags may move a wheel's lowest level: no further than the reference needs."""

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
    """None where the user has named the levels."""
    levels = [level for level in choice.shipped if level not in choice.untested]
    if any(level.name in options.levels for level in choice.shipped):
        return None
    highest = _needed_by(published, levels, on_progress) if published else levels[-1]
    signs = [
        sorted({name for each in level.signs for name in (*each.macros, each.rust) if name})
        for level in levels
    ]
    return FloorRule(
        highest.name,
        bool(published),
        dict(zip((level.name for level in levels), signs, strict=True)),
    )


def is_allowed(floor: Floor, rule: FloorRule | None) -> bool:
    """The driver's word is not trusted."""
    if not rule or floor.published_wheel_needs_it != rule.is_published:
        return False
    names, below = list(rule.signs), floor.levels_below
    return (
        0 < len(below) <= names.index(rule.highest)
        and [*below, floor.level] == names[: len(below) + 1]
    )


def _needed_by(wheel: Path, levels: list[Level], on_progress: Callable[[], None]) -> Level:
    """The highest level whose instructions are in a binary that has no way to ask the CPU first."""
    lowest = levels[0]
    with zipfile.ZipFile(wheel) as archive:
        # What auditwheel copied in was not compiled with the project's flags.
        findings = audit(
            archive,
            [each for each in binaries_in(archive, lowest.arch) if not is_grafted(each.path)],
            on_progress,
        )
    used = {feature for finding in findings if not finding.checks_cpu for feature in finding.above}
    return next(
        (level for level in reversed(levels) if any(each.name in used for each in level.signs)),
        lowest,
    )
