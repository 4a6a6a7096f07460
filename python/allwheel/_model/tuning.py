"""The wording for what `tune` found."""

from collections.abc import Iterator

from allwheel._driver.protocol import Candidate, Tuning


def describe_tuning(tuning: Tuning | None) -> Iterator[str]:
    if not tuning:
        return
    search = f"in {tuning.seconds:.0f} s of {tuning.budget:g} on {tuning.level}"
    if gain := tuning.gain:
        flags = ["--pgo" if lever == "pgo" else f"--tuning {lever}" for lever in tuning.shipped]
        yield (
            f"Tuned {search}: {'+'.join(tuning.shipped)} ran at {gain.ratio:.2f}x the untuned speed"
            f" ({gain.low:.2f}-{gain.high:.2f}) on fresh timings. To repeat it without a search:"
            f" {' '.join(['--no-tune', *flags])}."
        )
    else:
        yield f"Searched {search}, and shipped the untuned build."
    if others := [
        _describe(each) for each in tuning.candidates if not (tuning.gain and each.outcome == "won")
    ]:
        yield f"Candidates not shipped: {', '.join(others)}."
    if any(each.outcome == "no time" for each in tuning.candidates):
        yield "To try them all, use a shorter benchmark-command or a higher ALLWHEEL_TUNE_SECONDS."


def _describe(candidate: Candidate) -> str:
    speed = (
        f", {candidate.gain.ratio:.2f}x of {'+'.join(candidate.against) or 'untuned'}"
        if candidate.gain
        else ""
    )
    return f"{'+'.join(candidate.levers)} ({candidate.outcome}{speed})"
