"""Whatever needs a stored file. Expiry and the check of the store both go by this one list."""

from typing import Any

from sqlalchemy import Select, select

from allwheel._api.builds import UNFINISHED
from allwheel_service.db.models import BuildRow, FollowRow, JobRow, WheelRow

Uses = dict[str, Select[Any, Any]]
"""Each query gives names and SHA-256s. Its key says what such a file is, with {} for the name."""


def _results(*states: str) -> Uses:
    in_state = BuildRow.state.in_(states)
    wheels = select(WheelRow.filename).join(WheelRow.build).where(in_state)
    # By way of the job, whose column has an index.
    with_job = wheels.join(BuildRow.jobs).where(JobRow.report_sha256 == WheelRow.report_sha256)
    return {
        "The report of job {}": select(JobRow.id, JobRow.report_sha256)
        .join(BuildRow)
        .where(in_state),
        "{}.report.json": with_job.add_columns(JobRow.report_sha256),
        "{}.metadata": wheels.add_columns(WheelRow.metadata_sha256),
        "{}.intoto.jsonl": wheels.add_columns(WheelRow.provenance_sha256),
        "The archive of debug symbols for {}": wheels.add_columns(WheelRow.symbols_sha256),
        "{}": wheels.add_columns(WheelRow.sha256),
    }


_UNFINISHED = select(BuildRow.id).where(BuildRow.state.in_(UNFINISHED))

FOR_NOW: Uses = {
    "The source of build {}": _UNFINISHED.add_columns(BuildRow.source_sha256),
    "The workload of build {}": _UNFINISHED.add_columns(BuildRow.workload_sha256),
    "The workload of the follow {}": select(FollowRow.name, FollowRow.workload_sha256),
    "The reference of job {}": _UNFINISHED.join(JobRow).with_only_columns(
        JobRow.id, JobRow.reference_sha256
    ),
    **_results(*UNFINISHED),
}
FOR_EVER = _results("succeeded")
