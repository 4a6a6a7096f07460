"""When a build that was made with other pins still serves a lock."""

from collections.abc import Iterable

from allwheel._driver.protocol import name_of
from allwheel._model.report import Report


def is_built_as_pinned(report: Report, pins: Iterable[str]) -> bool:
    """Whether the pins differ from the build's own only in packages that it never installed.

    Every pin binds a build, since only a resolver knows which it will need. Its report tells afterwards.
    """
    moved = set(pins).symmetric_difference(report.options.get("pins", []))
    installed = set(map(name_of, [*report.build_requirements, *report.test_requirements]))
    return installed.isdisjoint(map(name_of, moved))
