"""What the runs of a wheel share: the wheel, its reference, and what has been seen so far."""

from __future__ import annotations

from ..output import StageError, Step
from ..protocol import EmulatedPass, LevelPlan, Run, VerifyInput
from .found.judging import FoundTests
from .gpus import stand_in_for_driver
from .reference import Reference
from .subject import Subject


class Verifier:
    def __init__(self, delivery: VerifyInput) -> None:
        self.plan = delivery.plan
        self.subject = Subject(delivery)
        step = Step("verify")
        self.subject.testbed.restore_start_up_files(step)
        self.variables = stand_in_for_driver(
            step, self.subject, self.subject.testbed.variables(step)
        )
        self.reference = Reference(self.subject.testbed, self.variables)
        self.found = (
            FoundTests(self.subject, delivery.suite, self.reference) if delivery.suite else None
        )
        self.witnesses: list[EmulatedPass] = []
        self.loaded_natively: set[str] = set()
        self.delivery = delivery
        self.import_errors: dict[str, dict[str, str]] = {}
        self.imported: dict[str, str] = {}
        self.on_published: Run | None = None

    def require_loaded(self, step: Step, level: LevelPlan, what: str) -> bool:
        """False if the run loaded the wheel, but none of this level's own code."""
        loaded = self.subject.levels_loaded()
        if level.name in loaded:
            return True
        if not loaded and self.subject.loaded_a_kept_binary():
            return level == self.plan.levels[0]
        if loaded:
            cause = (
                f"{what} loaded {', '.join(sorted(loaded))} instead. It must leave ALLWHEEL_LEVEL"
                " as it is."
            )
        else:
            errors = " ".join(self.import_errors.get(level.name, {}).values())
            cause = (
                f"{what} never loaded the installed wheel's compiled code, so it proves nothing. It"
                " must use this environment's python, keep its variables, and not import the"
                f" source tree. Tools and optional dependencies belong in test-requires. {errors}"
            )
        raise StageError(step, cause.strip())
