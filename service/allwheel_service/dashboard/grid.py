"""The grid of a build: for each architecture, a table of Pythons by levels."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

from allwheel._api.builds import Build, JobStatus, StageStatus
from allwheel._cpu.levels import ARCHS
from allwheel._model.proof import Proof, proof_of
from allwheel._model.report import Report
from allwheel_service.dashboard.formats import NO_FAULTS, failure_label, stage_name

_DOING = {
    "prepare": "Preparing",
    "compile": "Compiling",
    "train": "Profiling",
    "tune": "Tuning",
    "benchmark": "Timing",
    "assemble": "Assembling",
    "audit": "Auditing",
    "verify": "Testing",
    "emulate": "Emulating",
    "compare": "Comparing",
}
# Only the report tells whether a run was a test or an import.
_DONE = {"compile": "Compiled", "train": "Profiled", "verify": "Ran", "emulate": "Ran"}


@dataclass(frozen=True)
class Cell:
    """One level of one job. `state` is its class in the style sheet."""

    state: str
    label: str
    seconds: float = 0
    """Of its finished stages."""
    running_since: datetime | None = None
    proof: Proof | None = None


@dataclass(frozen=True)
class JobLine:
    job: JobStatus
    cells: list[Cell]


@dataclass(frozen=True)
class Table:
    arch: str
    levels: list[str]
    rows: list[JobLine]


def tables(build: Build, reports: Mapping[str, Report]) -> list[Table]:
    found = []
    for arch in sorted({job.arch for job in build.jobs}, key=ARCHS.index):
        jobs = [job for job in build.jobs if job.arch == arch]
        levels = list(dict.fromkeys(level for job in jobs for level in job.levels))
        rows = [
            JobLine(job, [_cell(job, level, reports.get(job.id)) for level in levels])
            for job in jobs
        ]
        found.append(Table(arch, levels, rows))
    return found


def doing(job: JobStatus) -> str:
    """What a running job is busy with."""
    if job.state != "running":
        return ""
    running = [stage for stage in job.stages if stage.state == "running"] or job.stages
    return _DOING.get(running[-1].stage, "Running") if running else "Starting"


def _cell(job: JobStatus, level: str, report: Report | None) -> Cell:
    if level not in job.levels:
        return Cell("absent", "Not built")
    stages = [stage for stage in job.stages if stage.level == level]
    seconds = sum(stage.seconds or 0 for stage in stages)
    if report:
        return _reported_cell(level, report, seconds)
    if job.failure and job.failure.code in NO_FAULTS:
        return Cell("absent", failure_label(job.failure), seconds)
    if job.failure and job.failure.level == level:
        return Cell("failed", failure_label(job.failure), seconds)
    return _cell_so_far(
        job, stages, seconds, Proof("not run", "not run") if level in job.untested_levels else None
    )


def _reported_cell(level: str, report: Report, seconds: float) -> Cell:
    """The cell of a job that has a report."""
    shipped = next((each for each in report.levels if each.name == level), None)
    if report.floor and level in report.floor.levels_below:
        return Cell("absent", "Below its floor", seconds)
    if not shipped:
        return Cell("absent", "No faster" if level in report.levels_pruned else "Left out", seconds)
    proof = proof_of(shipped, report)
    if proof.is_tested:
        return Cell("succeeded", "Passed", seconds, proof=proof)
    return Cell(
        "untested",
        "Compiled" if shipped.native.outcome == "not run" else "Imported",
        seconds,
        proof=proof,
    )


def _cell_so_far(
    job: JobStatus, stages: list[StageStatus], seconds: float, proof: Proof | None
) -> Cell:
    """The cell of a job without a report, by the stages that it has been through."""
    if running := next((stage for stage in stages if stage.state == "running"), None):
        return Cell(
            "running", _DOING.get(running.stage, "Running"), seconds, running.started_at, proof
        )
    if failed := next((stage for stage in stages if stage.state == "failed"), None):
        return Cell("failed", f"{stage_name(failed.stage)} failed", seconds)
    if any(stage.state == "stopped" for stage in stages):
        return Cell("cancelled", "Stopped", seconds, proof=proof)
    if passed := [stage.stage for stage in stages if stage.state == "passed"]:
        return Cell("partly", _DONE.get(passed[-1], "Done"), seconds, proof=proof)
    if job.state == "running":
        return Cell("queued", "Waiting", proof=proof)
    return Cell("absent", "Not reached")
