"""A wheel's speed against the published one, in the words of the terminal and the dashboard."""

from typing import Literal

from allwheel._driver.protocol import Gain
from allwheel._model.report import Report

# Two builds of the same code differ by this much, by where it lies in memory.
_SMALLEST_DIFFERENCE = 1.01


def speed_verdict(gain: Gain) -> Literal["faster", "slower", "same"]:
    """A difference counts only if its whole interval is on one side, and it is not tiny."""
    if gain.low > 1 and gain.ratio >= _SMALLEST_DIFFERENCE:
        return "faster"
    return "slower" if gain.high < 1 and gain.ratio <= 1 / _SMALLEST_DIFFERENCE else "same"


def speed_in_brief(gain: Gain) -> str:
    """A phrase for a list of wheels."""
    ratio = f"{gain.ratio:.2f}x"
    return {
        "faster": f"{ratio} as fast as the published wheel",
        "slower": f"slower than the published wheel ({ratio})",
        "same": f"no clear difference from the published wheel ({ratio})",
    }[speed_verdict(gain)]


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
