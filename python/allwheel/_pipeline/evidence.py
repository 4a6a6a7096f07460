"""What test runs show about instructions above a level. Each file and level is judged alone."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from allwheel._cpu.levels import level_named
from allwheel._driver.protocol import EmulatedPass, Finding, LoadEvidence, Verification
from allwheel._model.findings import EFFECTS
from allwheel._model.found_tests import FoundTests
from allwheel._model.manifest import from_site_packages
from allwheel._wheel.audit import Audited

Standing = Literal["not reached", "not loaded", "untested", "beyond emulation"]
"""How a file fared. Only the first is proof: on a CPU without its features, tests passed that use
the file wherever it can run."""
_GAPS: dict[Standing, str] = {
    "untested": "no tests ran under emulation, for this file and on a CPU without them",
    "not loaded": "the emulated tests never loaded this file",
    "beyond emulation": (
        "no run could show it: QEMU has no CPU that runs these tests on that level and lacks them"
    ),
}


@dataclass(frozen=True)
class Evidence:
    """What the runs of a wheel showed."""

    verification: Verification
    found_tests: FoundTests | None
    why_no_tests_ran: str
    """Empty if some ran."""


NO_EVIDENCE = Evidence(Verification({}, {}), None, "the wheel was only built")


def weigh_audit(
    doubted: list[Audited], audited: list[Audited], sightings: LoadEvidence
) -> list[Finding]:
    """The worst finding about each binary among `doubted`. `audited` has all files of the wheel.

    Instructions above the level are legitimate behind a check, which only a run can prove.
    """
    worst: dict[str, Finding] = {}
    findings = _findings(doubted, audited, sightings)
    for finding in sorted(findings, key=lambda each: list(EFFECTS).index(each.code)):
        worst.setdefault(finding.subject, finding)
    return list(worst.values())


def _findings(
    doubted: list[Audited], audited: list[Audited], sightings: LoadEvidence
) -> Iterator[Finding]:
    shown_guarded: dict[str, set[str]] = {}
    has_dispatch = any(each.checks_cpu for each in audited if each.binary.kind != "grafted")
    for file in (each for each in doubted if each.above):
        path = file.binary.path
        # Whether anything in the wheel could choose these instructions by the CPU.
        has_check = has_dispatch or file.checks_cpu or file.level.name in file.binary.guarded_levels
        standing = _standing_of(file, sightings) if sightings.emulated_passes else "untested"
        guarded, gap = shown_guarded.setdefault(path, set()), _GAPS.get(standing)
        # Only a forwarder tells whether the tests use a file on the real CPU. Python code may
        # guard a file that has none.
        is_unproven = standing == "untested" or (standing == "not loaded" and file.binary.variants)
        if standing == "not reached":
            guarded.update(file.above)
            if not has_check:
                message = (
                    f"{file}, and nothing in the wheel checks the CPU. "
                    "The emulated tests never reached them."
                )
                yield Finding("guarded-instructions", path, message)
        elif standing == "beyond emulation" and (has_check or file.above.keys() <= guarded):
            message = f"{file}. They seem to be guarded, but {gap}."
            yield Finding("guarded-instructions", path, message)
        elif is_unproven and not has_check:
            message = (
                f"{file}, and nothing in the wheel checks the CPU. They may come from a prebuilt "
                "library, assembly or a flag on one file: rebuild that, or ship only levels that "
                f"have them, with --levels. They could be guarded after all, but {gap}. "
                "To show it, give a test-command that loads this file and passes under QEMU "
                "within ALLWHEEL_EMULATION_SECONDS."
            )
            yield Finding("unguarded-instructions", path, message)
        else:
            yield Finding("unproven-instructions", path, f"{file}. They may be guarded, but {gap}.")


def _standing_of(file: Audited, sightings: LoadEvidence) -> Standing:
    level, binary = file.level, file.binary
    provable = list(filter(level.emulator_lacks, file.above))
    if not provable:
        return "beyond emulation"
    # A level's own run is on the oldest CPU that the dependencies allow, so it counts even if that
    # CPU has some of the features.
    runs = [
        run
        for run in sightings.emulated_passes
        if binary.variants.get(run.level, binary.path) == file.file
        and (run.level == level.name or all(_lacks(run, feature) for feature in provable))
    ]
    if not runs:
        return "untested"
    was_loaded = any(from_site_packages(file.file) in run.loaded for run in runs)
    # A package may guard a whole file. Then the same tests load it on the real CPU, and do without
    # it on the old one.
    if not was_loaded and from_site_packages(binary.path) not in sightings.loaded_natively:
        return "not loaded"
    lacked = {feature for run in runs for feature in provable if _lacks(run, feature)}
    return "not reached" if lacked == file.above.keys() else "beyond emulation"


def _lacks(run: EmulatedPass, feature: str) -> bool:
    return level_named(run.cpu_level).emulator_lacks(feature) and feature not in run.restored
