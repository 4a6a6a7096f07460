"""How far a wheel was shown to work, in the words of the terminal and the dashboard."""

from collections.abc import Iterable
from dataclasses import dataclass

from allwheel._model.report import LevelReport, Report

_WEAKEST_FIRST = ("not run", "loaded", "imported", "tested")


@dataclass(frozen=True)
class Proof:
    """The outcomes of the runs on a real CPU and in QEMU."""

    native: str
    emulated: str
    has_level_not_run: bool = False

    @property
    def is_tested(self) -> bool:
        return "tested" in (self.native, self.emulated) and not self.has_level_not_run

    @property
    def is_tested_both_ways(self) -> bool:
        return self.is_tested and self.native == self.emulated

    def __str__(self) -> str:
        if self.native == self.emulated:
            runs = {"natively and under emulation": self.native}
        else:
            runs = {"natively": self.native, "under emulation": self.emulated}
        words = ", ".join(f"{run} {place}" for place, run in runs.items() if run != "not run")
        if not words:
            return "not run"
        return f"{words}, but not on every level" if self.has_level_not_run else words


def proof_of(level: LevelReport, report: Report) -> Proof:
    if report.built_under_emulation:
        # What the report calls native ran in QEMU too.
        return Proof("not run", level.native.outcome)
    return Proof(level.native.outcome, level.emulated.outcome)


def proof_of_wheel(report: Report) -> Proof:
    """What holds for every level that ran."""
    proofs = [
        proof_of(level, report) for level in report.levels if level.native.outcome != "not run"
    ]
    return Proof(
        _weakest(each.native for each in proofs),
        _weakest(each.emulated for each in proofs),
        has_level_not_run=len(proofs) < len(report.levels),
    )


def _weakest(outcomes: Iterable[str]) -> str:
    return min(outcomes, key=_WEAKEST_FIRST.index, default="not run")
