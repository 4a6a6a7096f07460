"""The wheel that ours is measured by. It takes our wheel's place in the test environment, so nothing else differs."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..output import StageError, Step, report
from ..protocol import REFERENCES, Finding, ReferenceKind
from .testbed import Testbed


class Reference:
    def __init__(self, testbed: Testbed, variables: dict[str, str]) -> None:
        self._testbed = testbed
        self._variables = variables
        self.variables = {**variables, "ALLWHEEL_LEVEL": testbed.plan.levels[0].name}
        """For its runs. Where there is no other wheel, the lowest level of ours stands in."""
        workspace = testbed.workspace
        folders: dict[ReferenceKind, Path] = {
            "published": workspace.published,
            "ordinary": workspace.ordinary,
        }
        self._wheels = {
            kind: wheel for kind, folder in folders.items() for wheel in folder.glob("*.whl")
        }

    @property
    def kind(self) -> ReferenceKind:
        return next(iter(self._wheels), "lowest level")

    @property
    def name(self) -> str:
        return REFERENCES[self.kind]

    @contextmanager
    def installed(self, step: Step) -> Iterator[None]:
        while self._wheels:
            try:
                self._testbed.swap_in(step, self._wheels[self.kind], self._variables)
                break
            except StageError:
                message = (
                    f"The {self.kind} wheel cannot be installed here, so the tests were not"
                    " compared with it."
                )
                if self.kind == "published":
                    report(Finding("reference-unusable", "", message))
                else:
                    step.say("note", message)
                del self._wheels[self.kind]
        try:
            yield
        finally:
            self._testbed.swap_in(step, self._testbed.wheel, self._variables)
