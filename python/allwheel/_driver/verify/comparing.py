"""Runs compare-command on every level and on the published wheel."""

from __future__ import annotations

import itertools
import os

from ..output import StageError, Step
from ..protocol import Finding
from .reference import Reference
from .setting_up import first_sentence
from .wheel import WheelUnderTest


def compare_results(wheel: WheelUnderTest, reference: Reference, levels: list[str]) -> None:
    """Raises StageError if a level prints other results than the published wheel or the lowest."""

    def run(step: Step, level: str) -> bytes:
        variables = {"PYTHONHASHSEED": "0", **wheel.traced(level)}
        return wheel.output_of(step, "compare-command", wheel.plan.compare_command, variables)[0]

    def output_on(level: str) -> bytes:
        step = Step("compare", level)
        output = run(step, level)
        wheel.require_loaded(step, level, "compare-command")
        return output

    first, published = levels[0], b""
    if reference.kind == "published":
        with reference.installed(step := Step("compare")):
            try:
                published = run(step, reference.level)
            except StageError as failure:
                published = f"({first_sentence(failure)})".encode()
    # Only now is it known whether that wheel can be installed.
    has_published = reference.kind == "published"
    lowest = output_on(first)
    for level in levels:
        step = Step("compare", level)
        output = lowest if level == first else output_on(level)
        is_unlike_published = has_published and output != published
        if output == lowest and not is_unlike_published:
            continue
        if (again := output_on(first)) != lowest:
            raise StageError(
                Step("compare", first),
                "compare-command prints something else each time. "
                "Leave out times, addresses and chance.\n"
                + _first_difference("first run", lowest, "second run", again),
            )
        if is_unlike_published:
            message = (
                f"compare-command prints other results on {level} than on the published wheel:\n"
                f"{_first_difference('published', published, level, output)}\n"
            )
            wheel.refuse(step, [Finding("results-differ", level, message)])
        # Where the lowest level is as the published wheel, the finding above has said it all.
        if output != lowest and not (has_published and published == lowest):
            raise StageError(
                step,
                f"compare-command prints other results here than on {first}. Machines would "
                "disagree: fix the project, or ship only levels that agree.\n"
                + _first_difference(first, lowest, level, output),
            )


def _first_difference(old_name: str, old: bytes, new_name: str, new: bytes) -> str:
    """The first line in which two outputs differ, as a diff, cut to the part around the change."""
    pairs = itertools.zip_longest(
        old.split(b"\n"), new.split(b"\n"), fillvalue=b"(the output has ended)"
    )
    number, lines = next(
        (number, pair) for number, pair in enumerate(pairs, 1) if pair[0] != pair[1]
    )
    start = max(len(os.path.commonprefix(lines)) - 100, 0)  # noqa: RUF071
    before, after = (line[start:][:300].decode(errors="replace") for line in lines)
    return f"--- {old_name}\n+++ {new_name}\n@@ line {number} @@\n-{before}\n+{after}"
