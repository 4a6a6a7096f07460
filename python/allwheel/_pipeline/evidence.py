"""What the runs show about instructions above a level. Evidence counts for one file on one level."""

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
"""Only the first is proof: on a CPU without the features, tests passed that use the file wherever it can run."""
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


def weigh_audit(
    doubted: list[Audited], audited: list[Audited], sightings: LoadEvidence
) -> list[Finding]:
    """The worst finding about each binary among `doubted`. `audited` has all of the wheel's files.

    Instructions above the level are legitimate behind a check, which only a run can prove.
    """
    worst: dict[str, Finding] = {}
    for finding in sorted(
        _findings(doubted, audited, sightings), key=lambda each: list(EFFECTS).index(each.code)
    ):
        worst.setdefault(finding.subject, finding)
    return list(worst.values())


def _findings(
    doubted: list[Audited], audited: list[Audited], sightings: LoadEvidence
) -> Iterator[Finding]:
    shown_guarded: dict[str, set[str]] = {}
    for file in (each for each in doubted if each.above):
        path, has_check = file.binary.path, may_be_guarded(file, audited)
        standing = standing_of(file, sightings) if sightings.witnesses else "untested"
        guarded = shown_guarded.setdefault(path, set())
        if standing == "not reached":
            guarded.update(file.above)
            if not has_check:
                message = (
                    f"{file}, and nothing in the wheel checks the CPU. The emulated tests never"
                    " reached them."
                )
                yield Finding("guarded-instructions", path, message)
        elif standing == "beyond emulation" and (has_check or file.above.keys() <= guarded):
            yield Finding(
                "guarded-instructions",
                path,
                f"{file}. They seem to be guarded, but {_GAPS[standing]}.",
            )
        # Without a forwarder nothing tells whether the tests use a file on the real CPU, so Python code may guard it.
        elif not has_check and (
            standing == "untested" or (standing == "not loaded" and file.binary.variants)
        ):
            message = (
                f"{file}, and nothing in the wheel checks the CPU. They may come from a prebuilt"
                " library, assembly or a flag on one file: rebuild that, or ship only levels that"
                " have them, with --levels. They could be guarded after all, but"
                f" {_GAPS[standing]}. To show it, give a test-command that loads this file and"
                " passes under QEMU within ALLWHEEL_EMULATION_SECONDS."
            )
            yield Finding("unguarded-instructions", path, message)
        else:
            yield Finding(
                "unproven-instructions",
                path,
                f"{file}. They may be guarded, but {_GAPS[standing]}.",
            )


def standing_of(finding: Audited, sightings: LoadEvidence) -> Standing:
    provable = [feature for feature in finding.above if finding.level.emulator_lacks(feature)]
    if not provable:
        return "beyond emulation"
    # A level's own run is on the oldest CPU that the dependencies allow, so it counts even if that has some features.
    witnesses = [
        witness
        for witness in sightings.witnesses
        if finding.binary.variants.get(witness.level, finding.binary.path) == finding.file
        and (
            witness.level == finding.level.name
            or all(_lacks(witness, feature) for feature in provable)
        )
    ]
    if not witnesses:
        return "untested"
    was_loaded = any(from_site_packages(finding.file) in witness.loaded for witness in witnesses)
    # A package may guard a whole file: then the same tests load it on the real CPU, and do without it on the old one.
    if not was_loaded and from_site_packages(finding.binary.path) not in sightings.loaded_natively:
        return "not loaded"
    lacked = {feature for witness in witnesses for feature in provable if _lacks(witness, feature)}
    return "not reached" if lacked == finding.above.keys() else "beyond emulation"


def _lacks(witness: EmulatedPass, feature: str) -> bool:
    return (
        level_named(witness.cpu_level).emulator_lacks(feature) and feature not in witness.restored
    )


def may_be_guarded(finding: Audited, findings: list[Audited]) -> bool:
    """Whether anything in the wheel could choose these instructions by the CPU."""
    has_dispatch = any(each.checks_cpu for each in findings if each.binary.kind != "grafted")
    return finding.checks_cpu or has_dispatch or finding.level.name in finding.binary.guarded_levels


def doubted_files(findings: list[Audited]) -> dict[str, str]:
    """For the driver: each file that needs evidence, with its level."""
    return {from_site_packages(each.file): each.level.name for each in findings if each.above}
