"""Tuning never costs the wheel: if the search's winner fails, the job starts again untuned."""

from dataclasses import replace

from allwheel._driver.protocol import KEEP_PUBLISHED, Finding
from allwheel._errors import BuildError
from allwheel._model.report import Report
from allwheel._pipeline.inputs import Job
from allwheel._runners.monitor import Monitor


def require_proven_winner(report: Report) -> None:
    """Raises BuildError if the wheel is tuned, and its tests leave a doubt."""
    named = report.options.get("tuning", [])
    levers = report.tuning.shipped if report.tuning else named
    if "reorder-math" in levers and not report.tests_ran:
        cause = f"reorder-math needs tests that pass, and none ran: {report.why_no_tests_ran}."
        raise BuildError(cause, stage="verify")
    judgement = report.found_tests.judgement if report.found_tests else None
    # A named lever is in our own reference too, which would excuse the tests that it breaks.
    if (
        "reorder-math" in named
        and judgement
        and judgement.reference != "published"
        and "fails on the reference" in judgement.counts_set_aside
    ):
        cause = (
            "some found tests fail, and nothing shows that they also do without reorder-math."
            " Name those that must pass in test-command, or take reorder-math out of tuning."
        )
        raise BuildError(cause, stage="verify")
    if not report.tuning or not report.tuning.gain:
        return
    for finding in report.findings:
        if finding.code == "test-unconfirmed" and finding.stands:
            raise BuildError(finding.message, stage="verify")


def without_winner(job: Job, error: BuildError, monitor: Monitor) -> tuple[Job, str] | None:
    """If a tuned wheel failed: withdraws the winner, and returns the next try with its note."""
    tuning = monitor.tuning
    # If the winner is no faster than the published wheel, neither is what it beat.
    if not tuning or not tuning.gain or (error.stage, error.code) == ("benchmark", KEEP_PUBLISHED):
        return None
    untuned, candidates = [], list(tuning.candidates)
    for place, candidate in enumerate(candidates):
        if candidate.outcome == "won":
            untuned, candidates[place] = candidate.against, replace(candidate, outcome="withdrawn")
    monitor.tuning = replace(tuning, shipped=untuned, gain=None, candidates=candidates)
    winner = "+".join(tuning.shipped)
    # A refusal gives its first reason in the second line.
    cause = " ".join(error.cause.splitlines()[:2])
    failure = BuildError(cause, stage=error.stage, level=error.level)
    message = f"The wheel is not tuned. {winner} won the search, but with it {failure}"
    note = f"The wheel failed with {winner}, so the build starts again without tuning."
    return job.with_finding(Finding("not-tuned", "tune", message)), note
