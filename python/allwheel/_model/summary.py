"""What a list says of a wheel: how far it was tested, and what it gained."""

from dataclasses import dataclass

from allwheel._model.proof import Proof, proof_of_wheel
from allwheel._model.report import Report
from allwheel._model.speed import speed_in_brief, verdict_on


@dataclass(frozen=True)
class Summary:
    proof: Proof
    gain: str
    """Empty if nothing was timed."""
    is_slower: bool = False


def summary_of(report: Report) -> Summary:
    proof = proof_of_wheel(report)
    if gain := report.gain_over_published:
        return Summary(proof, speed_in_brief(gain), is_slower=verdict_on(gain) == "slower")
    timed = [level.gain for level in report.levels[1:] if level.gain]
    if timed:
        return Summary(proof, f"{timed[-1].ratio:.2f}x as fast as its lowest level")
    return Summary(proof, "no level is faster than its lowest" if report.levels_pruned else "")
