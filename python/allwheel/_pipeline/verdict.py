"""Whether a checked wheel is portable, given the audit and the emulated runs."""

from dataclasses import replace
from typing import Literal

from allwheel._cpu.levels import level_named, levels_of
from allwheel._driver.protocol import Portability, Trial
from allwheel._model.wording import listed
from allwheel._pipeline.evidence import Standing, may_be_guarded, standing_of
from allwheel._wheel.audit import Finding

Verdict = Literal["portable", "not portable", "unproven"]
_GAPS: dict[Standing, str] = {
    "untested": "no emulated tests show that they are guarded. Give it a --test-command that passes.",
    "not loaded": "the emulated tests never loaded that file. Give it a --test-command that does.",
    "beyond emulation": "QEMU has no CPU that runs its tests on that level and lacks them. Test it on a real one.",
}


def judge(shown: Portability, audited: list[Finding]) -> tuple[Verdict, str]:
    findings = [finding for finding in audited if finding.above]
    for run in shown.trials:
        if run.outcome == "failed":
            return "not portable", f"{run.note[:1].upper()}{run.note[1:].rstrip('.')}."
    if not findings:
        return "portable", "No binary holds an instruction above its level."
    if not shown.trials:
        return "unproven", f"{findings[0]}, and nothing was emulated. Install QEMU, and give it a --test-command."
    # An older CPU is excused only if a dependency does not run there either.
    oldest = next((run for run in shown.trials if run.outcome == "tested" or not run.needs_newer_cpu), None)
    if not oldest or oldest.outcome != "tested":
        return "unproven", f"{findings[0]}, and {_GAPS['untested']}"

    return _weigh(shown, oldest, audited)


def _weigh(shown: Portability, oldest: Trial, audited: list[Finding]) -> tuple[Verdict, str]:
    """`oldest` is the first run whose tests passed."""
    guarded: dict[str, set[str]] = {}
    inferred, believed = [], []
    needed = next((each.restored for each in shown.sightings.witnesses if each.cpu_level == oldest.level), [])
    for finding in filter(None, (_left_to_show(each, oldest, needed) for each in audited)):
        standing, known = standing_of(finding, shown.sightings), guarded.setdefault(finding.binary.path, set())
        if standing == "not reached":
            known.update(finding.above)
        elif standing == "beyond emulation" and finding.above.keys() <= known:
            inferred.append(finding.file)
        elif standing == "beyond emulation" and may_be_guarded(finding, audited):
            believed.append(finding.file)
        else:
            return "unproven", f"{finding}, and {_GAPS[standing]}"
    reason = f"It holds instructions above the baseline, but its tests pass on an emulated {oldest.cpu}."
    if oldest != shown.trials[0]:
        reason += f" No older CPU was tested ({shown.trials[0].note})."
    if needed:
        reason += f" It ran {oldest.note}."
    if believed:
        reason += f" No emulated CPU can show that {listed(believed)} is guarded, but the wheel checks the CPU."
    if inferred:
        reason += f" QEMU cannot run {listed(inferred)}, whose instructions a lower level was shown to guard."
    return "portable", reason


def _left_to_show(finding: Finding, oldest: Trial, needed: list[str]) -> Finding | None:
    """The part of a finding that matters on the CPUs that the dependencies run on."""
    floor = level_named(oldest.level)
    levels, variants = levels_of(floor.arch), finding.binary.variants
    chosen = [variants[level.name] for level in levels[: levels.index(floor) + 1] if level.name in variants]
    if finding.file in chosen and finding.file != chosen[-1]:
        return None
    had = {*needed, *(feature.name for feature in floor.features)}
    above = {feature: example for feature, example in finding.above.items() if feature not in had}
    return replace(finding, above=above) if above else None
