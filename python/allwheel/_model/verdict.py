"""A report's findings and verdict, and the one sentence with which every summary starts."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from allwheel._driver.protocol import Finding, listed
from allwheel._model.findings import Weighed, verdict_of, weigh
from allwheel._model.options import Options
from allwheel._model.proof import Proof, proof_of_wheel
from allwheel._model.report import Report
from allwheel._model.speed import (
    LEVEL_BAR,
    gain_over_lowest_level,
    speed_headline,
    speed_in_brief,
    speed_verdict,
    top_level_gain,
)

# For reports from before there were findings: a part of each warning that counts against a wheel,
# with its code.
_STORED_WARNINGS = {
    "libraries are older than the published wheel's": "library-version",
    "device code": "device-code-lost",
    "can follow the CPU level": "public-layout",
    "this build made no such module": "module-lost",
    "flush subnormal numbers": "flush-to-zero",
    "could not be imported by itself": "import-fails",
    "but fail on an emulated": "test-fails",
    "The tests end early on an emulated": "test-fails",
    "is skipped only here": "test-skips",
    "after the tests, unlike with the reference": "crash-at-exit",
    "with no time left to repeat it": "test-unconfirmed",
    "ran out of time here": "test-unconfirmed",
    "An older compiler can make slower code": "older-compiler",
    "They may be guarded, but no tests ran": "unproven-instructions",
    "They may be guarded, but the emulated tests": "unproven-instructions",
    "With no forwarder, these can crash": "no-cpu-check",
    "ask git for its version": "guessed-version",
    "git found no tag": "guessed-version",
    "The source has the prebuilt": "prebuilt-module",
    "The tests had a stand-in": "no-gpu-driver",
}


def findings_in_fields(report: Report) -> Iterator[Finding]:
    """What the report's own fields say against the wheel."""
    if not report.tests_ran:
        yield Finding(
            "no-tests",
            "",
            f"No tests ran: {report.why_no_tests_ran}, so the modules were only imported.",
        )
    if report.gain_over_published and speed_verdict(report.gain_over_published) == "slower":
        yield Finding("slower", "", speed_headline(report))
    yield from _slower_levels(report)


def _slower_levels(report: Report) -> Iterator[Finding]:
    """Timing leaves such a level out, unless the user has named it."""
    is_on_published = report.published and not report.options.get("from-source")
    for below, level in pairwise(report.levels):
        if not (level.gain and below.gain and level.differs_from_below):
            continue
        best_case = level.gain.high * LEVEL_BAR
        if best_case < below.gain.low:
            message = (
                f"{level.name} ran at {level.gain.ratio / below.gain.ratio:.2f}x the speed of"
                f" {below.name} on {report.cpu}. To leave it out, take it out of the levels option."
            )
            yield Finding("slower-level", level.name, message)
        # The timing against the published wheel is of the highest level alone.
        if is_on_published and best_case < 1 and level is not report.levels[-1]:
            yield Finding("slower", level.name, f"{level.name} is {speed_in_brief(level.gain)}.")


def findings_of(report: Report) -> list[Weighed]:
    """The findings of any report. One that has no verdict is judged from what it says."""
    if report.verdict:
        return report.findings
    turned_off = Options(find_tests=report.options.get("find-tests", True)).accepted
    findings = [*findings_in_fields(report), *_findings_of_an_earlier_build(report)]
    weighed = weigh(findings, dict.fromkeys(turned_off, "user"))
    for warning in report.warnings:
        code = next((code for part, code in _STORED_WARNINGS.items() if part in warning), None)
        weighed += (
            weigh([Finding(code, "", warning)], {})
            if code
            else [Weighed("warning", "", warning, "note")]
        )
    return weighed


def _findings_of_an_earlier_build(report: Report) -> Iterator[Finding]:
    """Such a wheel was compiled whole, with the builder's libraries, and may lack a step."""
    options = report.options
    # Only a rebuild of a release that has a published wheel was given all three.
    is_rebuild = all(map(options.get, ("name", "version", "must-contain")))
    grafted = [each.path for each in report.binaries if each.kind == "grafted"]
    if is_rebuild and (libraries := grafted or options.get("system-packages")):
        yield Finding(
            "library-differs",
            "",
            f"These are the builder's, and not the publisher's: {listed(libraries)}.",
        )
    for setting, reason in report.ignored_settings.items():
        if setting.endswith(("before-all", "before-build")):
            yield Finding(
                "step-left-out",
                setting.rpartition(" ")[2],
                f"The build left out {setting}: {reason}.",
            )


def verdict_of_report(report: Report) -> Literal["fit", "held"]:
    """A stored wheel that would now be refused exists already, so it is held."""
    return report.verdict or ("fit" if verdict_of(findings_of(report)) == "fit" else "held")


def verdict_sentence(report: Report) -> str:
    """The verdict, how many tests ran and how many did not, and what a timing showed."""
    evidence = count_of_tests(report)
    if gain := report.gain_over_published:
        subject = "there" if speed_verdict(gain) == "same" else "it"
        evidence += f", and {subject} is {speed_in_brief(gain)}"
    elif report.published:
        evidence += ", and it was never timed against the published wheel"
    findings = findings_of(report)
    verdict = "Fit to replace the published wheel" if report.published else "Fit to use"
    if standing := list(dict.fromkeys(each.code for each in findings if each.stands)):
        verdict = f"Held for {', '.join(standing)}, so it replaces no published wheel"
    if slower := [each.subject for each in findings if each.code == "slower-level"]:
        verdict += f", but it is slower on {' and '.join(slower)} than on the level below"
    return f"{verdict}: {evidence}."


def count_of_tests(report: Report) -> str:
    """How many tests passed, in words, on the level where the fewest passed."""
    runs = [level.native for level in report.levels if level.native.outcome == "tested"]
    if not report.tests_ran or not runs:
        return "no tests ran"
    fewest = min(runs, key=lambda run: run.passed or 0)
    if fewest.passed is None:
        return "test-command passed, and did not say how many tests it ran"
    others = fewest.skipped or 0
    judgement = report.found_tests.judgement if report.found_tests else None
    if judgement and judgement.total:
        others = judgement.total - fewest.passed
    elif judgement:
        # A stored report that has no total.
        set_aside = (
            count
            for reason, count in judgement.counts_set_aside.items()
            if reason != "is skipped only here"
        )
        others += judgement.beyond_budget + sum(set_aside)
    passed = "1 test" if fewest.passed == 1 else f"{fewest.passed:,} tests"
    return f"{passed} passed and {others:,} did not run or count"


@dataclass(frozen=True)
class Summary:
    """What a list says of a wheel: its verdict, how far it was tested, and what it gained."""

    sentence: str
    is_held: bool
    proof: Proof
    gain: str
    """Empty if nothing was timed."""
    is_slower: bool


def summary_of(report: Report) -> Summary:
    over_published = report.gain_over_published
    gain = over_published or top_level_gain(report)
    return Summary(
        sentence=verdict_sentence(report),
        is_held=verdict_of_report(report) == "held",
        proof=proof_of_wheel(report),
        gain=speed_in_brief(over_published) if over_published else gain_over_lowest_level(report),
        is_slower=bool(gain and speed_verdict(gain) == "slower"),
    )
