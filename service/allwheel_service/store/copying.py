"""Copies one store into another: to move it, back it up or mend it.

It deletes nothing, and needs no database.
"""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from allwheel._errors import InputError
from allwheel_service.store.backend import (
    Backend,
    Entry,
    LostFileError,
    StoreUnavailableError,
    checked_chunks,
    receiving_in,
    state_of,
)
from allwheel_service.store.walking import for_each_file

_FileState = Literal["copied", "present", "damaged", "missing"]


@dataclass
class CopyReport:
    """What a copy of the store did."""

    counts: Counter[_FileState] = field(default_factory=Counter)
    size: int = 0
    damaged: list[str] = field(default_factory=list)
    """Keys that have no good copy on either side."""
    failed: dict[str, str] = field(default_factory=dict)
    """By key, how one of the stores failed."""


def copy_store(
    source: Backend, target: Backend, scratch: Path | None, *, quick: bool
) -> CopyReport:
    """Copies each file that `target` lacks or has damaged.

    With `quick`, a file that the target has at the right size is not read.
    """

    def copy(entry: Entry) -> _FileState:
        there = target.find(entry.key)
        if there and (
            (quick and there.size == entry.size) or state_of(target, entry.key) == "whole"
        ):
            return "present"
        try:
            with receiving_in(scratch, checked_chunks(source, entry.key)) as incoming:
                target.put(entry.key, incoming)
        except LostFileError as error:
            # One that is missing has expired since it was listed.
            return error.state
        if (state := state_of(target, entry.key)) != "whole":
            raise StoreUnavailableError(
                f"{entry.key} is {state} in {target} right after it was written. Check that store."
            )
        return "copied"

    target.check()
    result = CopyReport()
    for entry, outcome in for_each_file(source, copy):
        if isinstance(outcome, StoreUnavailableError):
            result.failed[entry.key] = outcome.detail
            continue
        result.counts[outcome] += 1
        if outcome == "copied":
            result.size += entry.size
        elif outcome == "damaged":
            result.damaged.append(entry.key)
    if not (result.counts or result.failed):
        raise InputError(
            f"{source} holds none of a farm's files. Name the folder 'store' in its data folder, or"
            " its URL."
        )
    return result
