"""Runs compare-command on every level and on the published wheel."""

from __future__ import annotations

import itertools

from ..output import StageError, Step
from ..protocol import Finding, LevelPlan
from .setting_up import first_sentence
from .verifier import Verifier


def compare_results(verifier: Verifier, levels: list[LevelPlan]) -> None:
    """Raises StageError if compare-command's results differ, from the published wheel's or between levels."""
    published, lowest = _published_output(verifier), _compared_output(verifier, levels[0])
    for level in levels:
        step = Step("compare", level.name)
        found = lowest if level == levels[0] else _compared_output(verifier, level)
        if found == lowest and published in (None, found):
            continue
        again = _compared_output(verifier, levels[0])
        if again != lowest:
            difference = _first_difference(("first run", lowest), ("second run", again))
            cause = (
                "compare-command prints something else each time. Leave out times, addresses and"
                " chance."
            )
            raise StageError(Step("compare", levels[0].name), f"{cause}\n{difference}")
        if published not in (None, found):
            difference = _first_difference(("published", published or b""), (level.name, found))
            message = (
                f"compare-command prints other results on {level.name} than on the published wheel:"
            )
            verifier.subject.refuse(
                step, [Finding("results-differ", level.name, f"{message}\n{difference}\n")]
            )
        # Where the lowest level is as the published wheel, the finding above has said it all.
        if found != lowest and published != lowest:
            raise StageError(
                step,
                f"compare-command prints other results here than on {levels[0].name}. Machines"
                " would disagree: fix the project, or ship only levels that agree.\n"
                + _first_difference((levels[0].name, lowest), (level.name, found)),
            )


def _published_output(verifier: Verifier) -> bytes | None:
    if verifier.reference.kind != "published":
        return None
    step, variables = Step("compare"), {"PYTHONHASHSEED": "0", **verifier.reference.variables}
    testbed = verifier.subject.testbed
    with verifier.reference.installed(step):
        try:
            output, _ = testbed.output_of(
                step, "compare-command", verifier.plan.compare_command, variables
            )
        except StageError as failure:
            output = f"({first_sentence(failure)})".encode()
    return output if verifier.reference.kind == "published" else None


def _compared_output(verifier: Verifier, level: LevelPlan) -> bytes:
    step = Step("compare", level.name)
    variables = {"PYTHONHASHSEED": "0", **verifier.subject.traced(verifier.variables, level.name)}
    output, _ = verifier.subject.testbed.output_of(
        step, "compare-command", verifier.plan.compare_command, variables
    )
    verifier.require_loaded(step, level, "compare-command")
    return output


def _first_difference(first: tuple[str, bytes], second: tuple[str, bytes]) -> str:
    lines = itertools.zip_longest(
        first[1].split(b"\n"), second[1].split(b"\n"), fillvalue=b"(the output has ended)"
    )
    number, (old, new) = next(
        (number, pair) for number, pair in enumerate(lines, 1) if pair[0] != pair[1]
    )
    column = next(
        (index for index, pair in enumerate(zip(old, new)) if pair[0] != pair[1]),
        min(len(old), len(new)),
    )
    start = max(column - 100, 0)
    shown = [line[start : start + 300].decode(errors="replace") for line in (old, new)]
    return f"--- {first[0]}\n+++ {second[0]}\n@@ line {number} @@\n-{shown[0]}\n+{shown[1]}"
