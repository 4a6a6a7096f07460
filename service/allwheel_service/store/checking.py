"""Reads the whole store, and compares it with what the database needs from it."""

from dataclasses import dataclass, field

from sqlalchemy import select
from sqlalchemy.orm import Session

from allwheel._api.builds import UNFINISHED
from allwheel_service.db.database import Database
from allwheel_service.db.models import BuildRow, FollowRow, JobRow, WheelRow
from allwheel_service.store.backend import Backend, StoreUnavailableError, key_of, state_of
from allwheel_service.store.walking import for_each_file


@dataclass
class Findings:
    place: str
    files: int = 0
    size: int = 0
    lost: list[str] = field(default_factory=list)
    """A sentence for each file that is needed, and is missing or damaged."""
    spare_damage: list[str] = field(default_factory=list)
    """The keys of damaged files that nothing needs."""
    unread: list[str] = field(default_factory=list)
    """A sentence for each file that the store failed on."""


def check_store(backend: Backend, database: Database) -> Findings:
    # First, since a running service stores a file before it comes to need it.
    with database.reading() as session:
        unseen = {key_of(sha256): use for sha256, use in _uses(session).items()}
    backend.check()
    findings = Findings(str(backend))
    for entry, state in for_each_file(backend, lambda entry: state_of(backend, entry.key)):
        use = unseen.pop(entry.key, None)
        if isinstance(state, StoreUnavailableError):
            findings.unread.append(
                f"{use or 'A file'} could not be read ({entry.key}). {state.detail}"
            )
            continue
        findings.files += 1
        findings.size += entry.size
        if use:
            findings.lost += [f"{use} is {state} ({entry.key})."] if state != "whole" else []
        elif state == "damaged":
            findings.spare_damage.append(entry.key)
    findings.lost += [f"{use} is missing ({key})." for key, use in unseen.items()]
    return findings


def _uses(session: Session) -> dict[str, str]:
    """What each needed file is, by its SHA-256."""
    is_unfinished = BuildRow.state.in_(UNFINISHED)
    is_kept = is_unfinished | (BuildRow.state == "succeeded")
    wheels = select(WheelRow.filename).join(BuildRow).where(is_kept)
    jobs, builds = select(JobRow.id).join(BuildRow), select(BuildRow.id).where(is_unfinished)
    queries = {
        "The source of build {}": builds.add_columns(BuildRow.source_sha256),
        "The workload of build {}": builds.add_columns(BuildRow.workload_sha256),
        "The workload of the follow {}": select(FollowRow.name, FollowRow.workload_sha256),
        "The reference of job {}": jobs.where(is_unfinished).add_columns(JobRow.reference_sha256),
        "The report of job {}": jobs.where(is_kept).add_columns(JobRow.report_sha256),
        "{}.report.json": wheels.add_columns(WheelRow.report_sha256),
        "{}.metadata": wheels.add_columns(WheelRow.metadata_sha256),
        "The archive of debug symbols for {}": wheels.add_columns(WheelRow.symbols_sha256),
        "{}": wheels.add_columns(WheelRow.sha256),
    }
    return {
        sha256: use.format(name)
        for use, query in queries.items()
        for name, sha256 in session.execute(query)
        if sha256
    }
