"""What the runs show about instructions above a level. Evidence counts for one file on one level."""

from typing import Literal

from allwheel._cpu.levels import level_named
from allwheel._driver.protocol import Sightings, Witness
from allwheel._model.manifest import from_site_packages
from allwheel._wheel.audit import Finding

Standing = Literal["not reached", "not loaded", "untested", "beyond emulation"]
"""Only the first is proof: on a CPU without the features, tests passed that use the file wherever it can run."""


def standing_of(finding: Finding, sightings: Sightings) -> Standing:
    provable = [feature for feature in finding.above if finding.level.emulator_lacks(feature)]
    if not provable:
        return "beyond emulation"
    # A level's own run is on the oldest CPU that the dependencies allow, so it counts even if that has some features.
    witnesses = [
        witness
        for witness in sightings.witnesses
        if finding.binary.variants.get(witness.level, finding.binary.path) == finding.file
        and (witness.level == finding.level.name or all(_lacks(witness, feature) for feature in provable))
    ]
    if not witnesses:
        return "untested"
    was_loaded = any(from_site_packages(finding.file) in witness.loaded for witness in witnesses)
    # A package may guard a whole file: then the same tests load it on the real CPU, and do without it on the old one.
    if not was_loaded and from_site_packages(finding.binary.path) not in sightings.loaded_natively:
        return "not loaded"
    lacked = {feature for witness in witnesses for feature in provable if _lacks(witness, feature)}
    return "not reached" if lacked == finding.above.keys() else "beyond emulation"


def _lacks(witness: Witness, feature: str) -> bool:
    return level_named(witness.cpu_level).emulator_lacks(feature) and feature not in witness.restored


def may_be_guarded(finding: Finding, findings: list[Finding]) -> bool:
    """Whether anything in the wheel could choose these instructions by the CPU."""
    has_dispatch = any(each.checks_cpu for each in findings if each.binary.kind != "grafted")
    return finding.checks_cpu or has_dispatch or finding.level.name in finding.binary.guarded_levels


def doubted_files(findings: list[Finding]) -> dict[str, str]:
    """For the driver: each file that needs evidence, with its level."""
    return {from_site_packages(each.file): each.level.name for each in findings if each.above}
