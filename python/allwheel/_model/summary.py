"""What a list says of a wheel: its verdict, how far it was tested, and what it gained."""

from dataclasses import dataclass

from allwheel._model.proof import Proof, proof_of_wheel
from allwheel._model.report import Report
from allwheel._model.speed import speed_in_brief, verdict_on
from allwheel._model.verdict import verdict_of_report, verdict_sentence


@dataclass(frozen=True)
class Summary:
    sentence: str
    is_held: bool
    proof: Proof
    gain: str
    """Empty if nothing was timed."""
    is_slower: bool


def summary_of(report: Report) -> Summary:
    over_published = report.gain_over_published
    return Summary(
        sentence=verdict_sentence(report),
        is_held=verdict_of_report(report) == "held",
        proof=proof_of_wheel(report),
        gain=speed_in_brief(over_published) if over_published else _gain_over_lowest_level(report),
        is_slower=bool(over_published and verdict_on(over_published) == "slower"),
    )


def _gain_over_lowest_level(report: Report) -> str:
    if timed := [level.gain for level in report.levels[1:] if level.gain]:
        return f"{timed[-1].ratio:.2f}x as fast as its lowest level"
    return "no level is faster than its lowest" if report.levels_pruned else ""
