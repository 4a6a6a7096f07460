"""Whether a checked wheel is portable, given the audit and the emulated runs."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Literal

from allwheel._cpu.levels import level_named, levels_of
from allwheel._driver.protocol import LoadEvidence, Portability, Trial
from allwheel._model.findings import Acceptor, Weighed, verdict_of, weigh
from allwheel._pipeline.evidence import weigh_audit
from allwheel._wheel.audit import Audited

Verdict = Literal["portable", "not portable", "unproven"]


def judge(
    shown: Portability, audited: list[Audited], acceptances: Mapping[str, Acceptor]
) -> tuple[Verdict, str, list[Weighed]]:
    """The verdict, its reason and the findings. A wheel is unproven where a build would hold or refuse it."""
    for run in shown.trials:
        if run.outcome == "failed":
            return "not portable", f"{run.note[:1].upper()}{run.note[1:].rstrip('.')}.", []
    if not any(each.above for each in audited):
        return "portable", "No binary holds an instruction above its level.", []
    # An older CPU is excused only if a dependency does not run there either.
    oldest = next(
        (run for run in shown.trials if run.outcome == "tested" or not run.needs_newer_cpu), None
    )
    reason = "It holds instructions above the baseline."
    if oldest and oldest.outcome == "tested":
        needed = next(
            (each.restored for each in shown.sightings.witnesses if each.cpu_level == oldest.level),
            [],
        )
        doubted = [file for each in audited if (file := _left_to_show(each, oldest, needed))]
        findings = weigh(weigh_audit(doubted, audited, shown.sightings), acceptances)
        reason = (
            "It holds instructions above the baseline, but its tests pass on an emulated"
            f" {oldest.cpu}."
        )
        if oldest != shown.trials[0]:
            reason += f" No older CPU was tested ({shown.trials[0].note})."
        if needed:
            reason += f" It ran {oldest.note}."
    else:
        findings = weigh(weigh_audit(audited, audited, LoadEvidence()), acceptances)
    if verdict_of(findings) != "fit":
        return "unproven", str(next(each for each in findings if each.stands)), findings
    return "portable", " ".join([reason, *map(str, findings)]), findings


def _left_to_show(finding: Audited, oldest: Trial, needed: list[str]) -> Audited | None:
    """The part of a finding that matters on the CPUs that the dependencies run on."""
    floor = level_named(oldest.level)
    levels, variants = levels_of(floor.arch), finding.binary.variants
    chosen = [
        variants[level.name]
        for level in levels[: levels.index(floor) + 1]
        if level.name in variants
    ]
    if finding.file in chosen and finding.file != chosen[-1]:
        return None
    had = {*needed, *(feature.name for feature in floor.features)}
    above = {feature: example for feature, example in finding.above.items() if feature not in had}
    return replace(finding, above=above) if above else None
