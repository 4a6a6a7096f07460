"""How far up a project's own flags may move a wheel's lowest level: no further than the reference needs."""

import zipfile
import zlib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from allwheel._cpu.levels import Level
from allwheel._driver.protocol import Binary, Floor, FloorRule, VerifyPlan, is_loadable
from allwheel._model.options import Options
from allwheel._source.selection import LevelChoice
from allwheel._wheel.audit import audit


def floor_rule(
    options: Options, choice: LevelChoice, published: Path | None, size_limit: int, on_progress: Callable[[], None]
) -> FloorRule | None:
    """None where the user has named the levels."""
    levels = [level for level in choice.shipped if level not in choice.untested]
    if any(level.name in options.levels for level in choice.shipped):
        return None
    highest = _needed_by(published, levels, size_limit, on_progress) if published else levels[-1]
    signs = [sorted({name for each in level.signs for name in (*each.macros, each.rust) if name}) for level in levels]
    return FloorRule(highest.name, bool(published), dict(zip((level.name for level in levels), signs, strict=True)))


def is_allowed(floor: Floor, rule: FloorRule | None) -> bool:
    """The driver's word is not trusted."""
    if not rule or floor.published_wheel_needs_it != rule.is_published:
        return False
    names, below = list(rule.signs), floor.levels_below
    return 0 < len(below) <= names.index(rule.highest) and [*below, floor.level] == names[: len(below) + 1]


def from_floor(plan: VerifyPlan, floor: Floor | None) -> VerifyPlan:
    return replace(plan, levels=plan.levels[len(floor.levels_below) :]) if floor else plan


def _needed_by(wheel: Path, levels: list[Level], size_limit: int, on_progress: Callable[[], None]) -> Level:
    """The highest level whose instructions are in a binary that has no way to ask the CPU first."""
    lowest = levels[0]
    try:
        with zipfile.ZipFile(wheel) as archive:
            if sum(member.file_size for member in archive.infolist()) > size_limit:
                return lowest
            # What auditwheel copied in was not compiled with the project's flags.
            own = (name for name in archive.namelist() if not name.partition("/")[0].endswith(".libs"))
            binaries = [name for name in own if is_loadable(archive.open(name).read(20), lowest.arch)]
            findings = audit(archive, [Binary(name, "module", lowest.name) for name in binaries], on_progress)
    except (zipfile.BadZipFile, zlib.error):
        # A wheel that cannot be read shows no need, and the build itself does not depend on it.
        return lowest
    used = {feature for finding in findings if not finding.checks_cpu for feature in finding.above}
    return next((level for level in reversed(levels) if any(each.name in used for each in level.signs)), lowest)
