"""Reads the reports in the store. A stored file never changes, so what was read is kept."""

from functools import lru_cache
from pathlib import Path

from pydantic import ValidationError

from allwheel._model.report import Report
from allwheel._model.summary import Summary, summary_of
from allwheel_service.farm import Farm
from allwheel_service.models import BuildRow, WheelRow


def stored_report(farm: Farm, sha256: str | None) -> Report | None:
    """An unpublished build's reports expire."""
    path = sha256 and farm.store.path(sha256)
    return _parsed(path) if path and path.exists() else None


def stored_summary(farm: Farm, sha256: str | None) -> Summary | None:
    """None if the report is lost or damaged, which must not take a whole list with it."""
    try:
        return _summary_in(farm.store.path(sha256)) if sha256 else None
    except (OSError, ValidationError):
        return None


def was_slower(farm: Farm, wheel: WheelRow) -> bool:
    """Than the published wheel."""
    summary = stored_summary(farm, wheel.report_sha256)
    return bool(summary and summary.is_slower)


def summaries_of_build(farm: Farm, build: BuildRow) -> list[Summary]:
    """Each that one of its jobs has, once. Empty unless it succeeded and every job's is known."""
    if build.state != "succeeded":
        return []
    summaries = dict.fromkeys(stored_summary(farm, job.report_sha256) for job in build.jobs)
    return [] if None in summaries else list(filter(None, summaries))


@lru_cache(maxsize=128)
def _parsed(path: Path) -> Report:
    return Report.model_validate_json(path.read_bytes())


# Apart from the reports, since a list has many more jobs than a page has.
@lru_cache(maxsize=16384)
def _summary_in(path: Path) -> Summary:
    return summary_of(Report.model_validate_json(path.read_bytes()))
