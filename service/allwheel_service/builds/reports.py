"""Reads the reports in the store. A stored file never changes, so what was read is kept."""

from contextlib import suppress
from functools import lru_cache

from pydantic import ValidationError
from sqlalchemy import select, update
from sqlalchemy.orm import selectinload

from allwheel._api.builds import Verdict
from allwheel._model.report import Report
from allwheel._model.verdict import Summary, summary_of
from allwheel_service.db.models import BuildRow, WheelRow
from allwheel_service.farm import Farm
from allwheel_service.store import LostFileError, Store, StoreUnavailableError


def stored_report(farm: Farm, sha256: str | None) -> Report | None:
    """The report with this hash.

    None if it has expired, is lost or cannot be read now. The rest of a page does not depend on it.
    """
    with suppress(LostFileError, StoreUnavailableError, ValidationError):
        return report_in(farm.store, sha256) if sha256 else None
    return None


def stored_summary(farm: Farm, sha256: str | None) -> Summary | None:
    """The summary of the report with this hash. None if `stored_report` would give none."""
    with suppress(LostFileError, StoreUnavailableError, ValidationError):
        return _summary_in(farm.store, sha256) if sha256 else None
    return None


def verdict_of_wheel(farm: Farm, wheel: WheelRow) -> Verdict:
    """The wheel's stored verdict, or else the one that its reports give.

    It decides what installers get, so for a wheel that is not yet judged it raises while the store
    is away.
    """
    return wheel.verdict or _judge(farm, wheel) or "held"


def judge_earlier_wheels(farm: Farm) -> None:
    """Stores the verdicts of wheels from before there were any.

    One whose report is lost is left for a restore.
    """
    is_unjudged = WheelRow.verdict.is_(None)
    with_jobs = selectinload(WheelRow.build).selectinload(BuildRow.jobs)
    with farm.database.reading() as session:
        wheels = session.scalars(select(WheelRow).where(is_unjudged).options(with_jobs)).all()
    for wheel in wheels:
        if verdict := _judge(farm, wheel):
            with farm.database.writing() as session:
                # A job that tests the wheel may have held it meanwhile.
                still_unjudged = update(WheelRow).where(
                    WheelRow.filename == wheel.filename, is_unjudged
                )
                session.execute(still_unjudged.values(verdict=verdict))


def _judge(farm: Farm, wheel: WheelRow) -> Verdict | None:
    """The verdict of a wheel's reports. None if one is lost or unreadable."""
    tests = (job.report_sha256 for job in wheel.build.jobs if job.tested_wheel == wheel.filename)
    reports = filter(None, [wheel.report_sha256, *tests])
    with suppress(LostFileError, ValidationError):
        return "held" if any(_summary_in(farm.store, each).is_held for each in reports) else "fit"
    return None


def summaries_of_build(farm: Farm, build: BuildRow) -> list[Summary]:
    """The distinct summaries of a build's jobs, with a held one first.

    Empty unless it succeeded and all are known.
    """
    if build.state != "succeeded":
        return []
    summaries = dict.fromkeys(stored_summary(farm, job.report_sha256) for job in build.jobs)
    if None in summaries:
        return []
    return sorted(filter(None, summaries), key=lambda each: not each.is_held)


@lru_cache(maxsize=128)
def report_in(store: Store, sha256: str) -> Report:
    return Report.model_validate_json(store.read(sha256))


# Apart from the reports, since a list has many more jobs than a page has.
@lru_cache(maxsize=16384)
def _summary_in(store: Store, sha256: str) -> Summary:
    return summary_of(Report.model_validate_json(store.read(sha256)))
