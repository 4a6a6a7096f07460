"""Reads the whole store, and compares it with what the database needs from it."""

from dataclasses import dataclass, field

from sqlalchemy.orm import Session

from allwheel_service.db.database import Database
from allwheel_service.store.backend import Backend, StoreUnavailableError, key_of, state_of
from allwheel_service.store.uses import FOR_EVER, FOR_NOW
from allwheel_service.store.walking import for_each_file


@dataclass
class StoreReport:
    """What a check of the store found."""

    place: str
    files: int = 0
    size: int = 0
    lost: list[str] = field(default_factory=list)
    """A sentence for each file that is needed, and is missing or damaged."""
    spare_damage: list[str] = field(default_factory=list)
    """The keys of damaged files that nothing needs."""
    unread: list[str] = field(default_factory=list)
    """A sentence for each file that the store failed on."""


def check_store(backend: Backend, database: Database) -> StoreReport:
    # First, since a running service stores a file before it comes to need it.
    with database.reading() as session:
        unseen = _uses(session)
    backend.check()
    report = StoreReport(str(backend))
    for entry, state in for_each_file(backend, lambda entry: state_of(backend, entry.key)):
        use = unseen.pop(entry.key, None)
        if isinstance(state, StoreUnavailableError):
            report.unread.append(
                f"{use or 'A file'} could not be read ({entry.key}). {state.detail}"
            )
            continue
        report.files += 1
        report.size += entry.size
        if use and state != "whole":
            report.lost.append(f"{use} is {state} ({entry.key}).")
        elif state == "damaged":
            report.spare_damage.append(entry.key)
    report.lost += [f"{use} is missing ({key})." for key, use in unseen.items()]
    return report


def _uses(session: Session) -> dict[str, str]:
    """What each needed file is, by its key."""
    return {
        key_of(sha256): use.format(name)
        for use, query in (*FOR_NOW.items(), *FOR_EVER.items())
        for name, sha256 in session.execute(query)
        if sha256
    }
