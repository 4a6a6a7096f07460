"""Holds a job to its limit on disk by measuring: the engines have quotas on few file systems."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from pydantic import ByteSize

from allwheel._errors import BuildError, UnavailableError
from allwheel._model.settings import BuilderSettings

# A job is measured only once it could be past its limit at this speed, so short ones never are.
_FASTEST_BYTES_PER_SECOND = 2**30
_SHORTEST_PAUSE, _LONGEST_PAUSE = 1, 60
_PAUSE_PER_SECOND_SPENT = 4


@dataclass(frozen=True)
class DiskUse:
    """One measurement, in bytes."""

    own: int
    cache: int = 0
    """All of the project's cache, which earlier jobs filled too."""
    cache_place: str = ""
    cache_error: str = ""
    """Why the cache could not be measured."""


class DiskLimit:
    """Decides when to measure a job, and fails one that uses too much."""

    def __init__(
        self, settings: BuilderSettings, measure: Callable[[], DiskUse], note: Callable[[str], None]
    ) -> None:
        self.cache_is_overfull = False
        self._settings = settings
        self._measure = measure
        self._note = note
        self._unmeasured: set[str] = set()
        self._plan_next(used=0, seconds_spent=0)

    def check(self, stage: str, *, at_end: bool = False) -> None:
        """Called often while the project's code runs, and at each end of it."""
        started = time.monotonic()
        if started < self._may_be_past_at or (started < self._rested_at and not at_end):
            return
        try:
            use = self._measure()
        except UnavailableError as error:
            # A busy engine is no reason to fail a job.
            self._note_unmeasured("job's use of disk", str(error))
            self._plan_next(self._settings.disk_limit, time.monotonic() - started)
            return
        excess = max(use.cache - self._settings.project_cache_limit, 0)
        if use.cache_error:
            self._note_unmeasured("project's cache", use.cache_error)
        else:
            self.cache_is_overfull = bool(excess)
        used = use.own + excess
        if used > self._settings.disk_limit:
            in_cache = (
                f", of which {ByteSize(excess).human_readable()} overfill {use.cache_place}"
                if excess
                else ""
            )
            raise BuildError(
                f"the job went past its limit of {self._settings.disk_limit.human_readable()} on"
                f" disk: it uses {ByteSize(used).human_readable()}{in_cache}. Make it"
                " write less, build fewer levels, or have the operator raise ALLWHEEL_DISK_LIMIT.",
                stage=stage,
            )
        self._plan_next(used, time.monotonic() - started)

    def _note_unmeasured(self, what: str, cause: str) -> None:
        if what not in self._unmeasured:
            self._note(f"The {what} could not be measured, and is tried again: {cause}")
        self._unmeasured.add(what)

    def _plan_next(self, used: int, seconds_spent: float) -> None:
        now, room = time.monotonic(), self._settings.disk_limit - used
        self._may_be_past_at = now + min(room / _FASTEST_BYTES_PER_SECOND, _LONGEST_PAUSE)
        self._rested_at = now + min(
            max(_PAUSE_PER_SECOND_SPENT * seconds_spent, _SHORTEST_PAUSE), _LONGEST_PAUSE
        )
