"""What a build's page shows."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from sqlalchemy import select

from allwheel._cpu.levels import ARCHS, LEVELS
from allwheel._driver.protocol import FlagChange, Gain
from allwheel._model.remarks import remarks
from allwheel._model.report import LevelReport, Report
from allwheel._model.speed import LEVEL_BAR, speed_headline, speed_verdict
from allwheel._model.verdict import findings_of, verdict_of_report
from allwheel_service.builds.reports import summaries_of_build
from allwheel_service.dashboard import grid, logs
from allwheel_service.db.models import BuildRow, FollowRow, JobRow, WorkerRow
from allwheel_service.db.rows import job_row
from allwheel_service.errors import not_found
from allwheel_service.follows.editing import OF_ONE_BUILD
from allwheel_service.index.installing import install_lines
from allwheel_service.views import Views

# The page starts with this many of the log's last lines, and fetches earlier ones when they are
# wanted.
_FIRST_LINES = 2000
_SUMMARIES = {level.name: level.summary for level in LEVELS}


@dataclass(frozen=True)
class ChartRow:
    """One level in the chart of speeds and sizes."""

    name: str
    gain: Gain | None
    shipped: LevelReport | None
    """None for a level that was timed and left out."""

    @property
    def verdict(self) -> str | None:
        return speed_verdict(self.gain, LEVEL_BAR) if self.gain else None


@dataclass(frozen=True)
class FlagRow:
    """Flags that met the same fate, on the same levels and files."""

    change: FlagChange
    levels: list[str]
    flags: list[str]


def shown_job(build: BuildRow, wanted: str) -> JobRow:
    """The job whose report and log the page shows. By default, the one that most needs a look."""
    if not wanted:
        return min(
            build.jobs,
            key=lambda job: (job.state != "failed", job.state != "running", ARCHS.index(job.arch)),
        )
    for job in build.jobs:
        if str(job.id) == wanted:
            return job
    raise not_found(f"job {wanted!r} in build {build.id}", "The build's page lists its jobs.")


def read(views: Views, job_id: str) -> dict[str, Any]:
    """The values of a build's page, which shows this job's report and log."""
    shown = job_row(views.session, job_id)
    build = views.build(str(shown.build_id))
    job = next(job for job in build.jobs if job.id == job_id)
    rows = shown.build.jobs
    reports = {
        str(row.id): report
        for row in rows
        if (report := views.report(row.report_sha256, shown.build))
    }
    report = reports.get(job.id)
    tables = grid.tables(build, reports)
    held_jobs = (key for key, each in reports.items() if verdict_of_report(each) == "held")
    retries = select(BuildRow.id).where(
        BuildRow.id > shown.build_id, BuildRow.retry_of == shown.build_id
    )
    return {
        "build": build,
        "retries": sorted(views.session.scalars(retries)),
        "verdicts": summaries_of_build(views.farm, shown.build),
        "is_followed": bool(build.project and views.session.get(FollowRow, build.project)),
        "of_one_build": OF_ONE_BUILD,
        "job": job,
        "job_options": views.options(shown.options, build.project),
        "tables": tables,
        "has_proofs": any(
            cell.proof for table in tables for row in table.rows for cell in row.cells
        ),
        "emulated_jobs": {str(row.id) for row in rows if _is_emulated(views, row)},
        "summaries": _SUMMARIES,
        "failed_job": next((job for job in build.jobs if job.failure), None),
        # For the template to call, since it needs a connection and the page has given its own back
        # by then.
        "first_error_of": partial(logs.first_error, views.farm),
        "first_line": max(job.last_event_id - _FIRST_LINES, 0),
        "install_lines": build.wheels and install_lines(views, build.wheels[0], build.links_url),
        "report": report,
        "held_job": next(held_jobs, None),
        **(_report_parts(report) if report else {}),
    }


def _is_emulated(views: Views, job: JobRow) -> bool:
    worker = views.session.get(WorkerRow, job.worker_id) if job.worker_id else None
    return worker is not None and worker.arch != job.arch


def _report_parts(report: Report) -> dict[str, Any]:
    """The values that only a job with a report has."""
    chart = [ChartRow(level.name, level.gain, level) for level in report.levels]
    chart += [ChartRow(name, gain, None) for name, gain in report.levels_pruned.items()]
    order = {name: place for place, name in enumerate(_SUMMARIES)}
    return {
        "chart": sorted(chart, key=lambda row: order.get(row.name, len(order))),
        "top_speed": max(
            (max(row.gain.high, row.gain.ratio) for row in chart if row.gain), default=0
        ),
        "speed_headline": speed_headline(report),
        "top_size": max((level.size for level in report.levels), default=0),
        "flag_rows": _flag_rows(report),
        "findings": sorted(
            findings_of(report), key=lambda each: (not each.stands, not each.accepted_by)
        ),
        "remarks": list(remarks(report)),
    }


def _flag_rows(report: Report) -> list[FlagRow]:
    """The changes to compiler flags, with those that are alike in one row."""
    uses: dict[tuple[str, str], list[tuple[str, FlagChange]]] = {}
    for level in report.levels:
        for change in level.flags:
            uses.setdefault((change.action, change.flag), []).append((level.name, change))
    rows: dict[object, FlagRow] = {}
    for (action, flag), found in uses.items():
        levels = [level for level, _ in found]
        widest = max((change for _, change in found), key=lambda change: change.count)
        key = (action, *levels, widest.count, *widest.files)
        rows.setdefault(key, FlagRow(widest, levels, [])).flags.append(flag)
    # What happened to the project's own flags matters more than what every build gets.
    return sorted(rows.values(), key=lambda row: (row.change.action == "added", -len(row.levels)))
