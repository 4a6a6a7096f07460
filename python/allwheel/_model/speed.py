"""What a timing showed, in the words of the terminal and the dashboard."""

from typing import Literal

from allwheel._driver.protocol import Gain
from allwheel._model.report import Report

# Two builds of the same code differ by this much, by where it lies in memory.
_SMALLEST_DIFFERENCE = 1.01
# The timing of a level stops once its interval clears 1, which noise does one time in twenty.
LEVEL_BAR = 1.03


def speed_verdict(gain: Gain, bar: float = 1) -> Literal["faster", "slower", "same"]:
    """A difference counts only if it is not tiny, and its interval is above `bar` or below 1."""
    if gain.low > bar and gain.ratio >= _SMALLEST_DIFFERENCE:
        return "faster"
    return "slower" if gain.high < 1 and gain.ratio <= 1 / _SMALLEST_DIFFERENCE else "same"


def speed_in_brief(gain: Gain, other: str = "the published wheel", bar: float = 1) -> str:
    """A phrase for a list of wheels."""
    ratio = f"{gain.ratio:.2f}x"
    return {
        "faster": f"{ratio} as fast as {other}",
        "slower": f"slower than {other} ({ratio})",
        "same": f"no clear difference from {other} ({ratio})",
    }[speed_verdict(gain, bar)]


def top_level_gain(report: Report) -> Gain | None:
    """The gain of the highest level that was timed and shipped."""
    return next((level.gain for level in report.levels[:0:-1] if level.gain), None)


def gain_over_lowest_level(report: Report) -> str:
    """A phrase for a list of wheels. Empty if no level was timed."""
    if gain := top_level_gain(report):
        return speed_in_brief(gain, "its lowest level", LEVEL_BAR)
    return "no level is faster than its lowest" if report.levels_pruned else ""


def speed_headline(report: Report) -> str:
    """A sentence for a summary. Empty if the published wheel was not timed."""
    gain = report.gain_over_published
    if not gain:
        return ""
    opening = {
        "faster": "Faster than the published wheel",
        "slower": "Slower than the published wheel",
        "same": "No clear difference from the published wheel",
    }[speed_verdict(gain)]
    return (
        f"{opening}: {gain.ratio:.2f}x its speed on benchmark-command "
        f"(90% interval {gain.low:.2f}-{gain.high:.2f}, {gain.rounds} rounds on {report.cpu})."
    )
