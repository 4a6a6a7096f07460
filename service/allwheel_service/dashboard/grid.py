"""The grid of a build: a table for each architecture, with a row for each Python and a column for each level."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

from allwheel._client.resources import Build, JobStatus, StageStatus
from allwheel._cpu.levels import ARCHS
from allwheel._model.report import Report

_DOING = {
    "prepare": "Preparing",
    "compile": "Compiling",
    "train": "Profiling",
    "benchmark": "Timing",
    "assemble": "Assembling",
    "audit": "Auditing",
    "verify": "Testing",
    "emulate": "Emulating",
    "compare": "Comparing",
}
_DONE = {"compile": "Compiled", "train": "Profiled", "verify": "Tested", "emulate": "Tested"}
_NAMES = {"verify": "Tests", "emulate": "Emulation", "train": "Profiling", "compare": "Comparison"}


@dataclass(frozen=True)
class Cell:
    state: str
    label: str
    seconds: float = 0
    """Of its finished stages."""
    running_since: datetime | None = None
    proof: str = ""


@dataclass(frozen=True)
class Row:
    job: JobStatus
    cells: list[Cell]


@dataclass(frozen=True)
class Table:
    arch: str
    levels: list[str]
    rows: list[Row]


def tables(build: Build, reports: Mapping[str, Report], emulated_jobs: set[str]) -> list[Table]:
    found = []
    for arch in sorted({job.arch for job in build.jobs}, key=ARCHS.index):
        jobs = [job for job in build.jobs if job.arch == arch]
        levels = list(dict.fromkeys(level for job in jobs for level in job.levels))
        rows = [
            Row(job, [_cell(job, level, reports.get(job.id), job.id in emulated_jobs) for level in levels])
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


def stage_name(stage: str) -> str:
    return _NAMES.get(stage, stage.capitalize())


def _cell(job: JobStatus, level: str, report: Report | None, is_emulated: bool) -> Cell:
    if level not in job.levels:
        return Cell("absent", "Not built")
    stages = [stage for stage in job.stages if stage.level == level]
    seconds = sum(stage.seconds or 0 for stage in stages)
    if report:
        return _reported_cell(level, report, seconds)
    if job.failure and job.failure.level == level:
        return Cell("failed", f"{stage_name(job.failure.stage or 'job')} failed", seconds)
    return _cell_so_far(job, stages, seconds, _proof_so_far(job, level, stages, is_emulated))


def _reported_cell(level: str, report: Report, seconds: float) -> Cell:
    proof = next((each.proof for each in report.levels if each.name == level), None)
    if not proof:
        return Cell("absent", "No faster" if level in report.levels_pruned else "Left out", seconds)
    if proof == "not run":
        return Cell("untested", "Compiled", seconds, proof=proof)
    return Cell("succeeded", "Passed" if report.tests_ran else "Imported", seconds, proof=proof)


def _proof_so_far(job: JobStatus, level: str, stages: list[StageStatus], is_emulated: bool) -> str:
    """Only the report tells how far a run on the oldest CPU came."""
    if level in job.untested_levels:
        return "not run"
    if any(stage.stage == "verify" and stage.state == "passed" for stage in stages):
        return "emulated" if is_emulated else "native"
    return ""


def _cell_so_far(job: JobStatus, stages: list[StageStatus], seconds: float, proof: str) -> Cell:
    if running := next((stage for stage in stages if stage.state == "running"), None):
        return Cell("running", _DOING.get(running.stage, "Running"), seconds, running.started_at, proof)
    if failed := next((stage for stage in stages if stage.state == "failed"), None):
        return Cell("failed", f"{stage_name(failed.stage)} failed", seconds)
    if any(stage.state == "stopped" for stage in stages):
        return Cell("cancelled", "Stopped", seconds, proof=proof)
    if passed := [stage.stage for stage in stages if stage.state == "passed"]:
        return Cell("partly", _DONE.get(passed[-1], "Done"), seconds, proof=proof)
    if job.state == "running":
        return Cell("queued", "Waiting", proof=proof)
    return Cell("absent", "Not reached")
