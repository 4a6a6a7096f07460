"""What can differ between two builds of one level."""

from __future__ import annotations

import time
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

from ..output import Step
from ..protocol import LevelPlan


@dataclass(frozen=True)
class Manner:
    levers: tuple[str, ...] = ()
    profile: str = ""
    """In a profile-guided build, "generate" or "use"."""
    deadline: float | None = None
    """Only a candidate of `tune` has one."""

    @property
    def is_trial(self) -> bool:
        return self.deadline is not None

    @property
    def seconds_left(self) -> float | None:
        return None if self.deadline is None else max(self.deadline - time.monotonic(), 0.01)

    def running(self, stage: str, level: LevelPlan) -> AbstractContextManager[Step]:
        """A candidate that fails is no failure of its level."""
        return nullcontext(Step("tune")) if self.is_trial else Step(stage, level.name).running()
