"""The wheel that ours is measured by."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from ..output import StageError, Step, report
from ..protocol import REFERENCES, Finding, ReferenceKind
from .wheel import WheelUnderTest


class Reference:
    """The published wheel, or else the lowest level's ordinary wheel, or else our lowest level.

    It takes our wheel's place in the test environment, so that nothing else differs.
    """

    def __init__(self, ours: WheelUnderTest) -> None:
        self._ours = ours
        self.level = ours.lowest
        """The level to force in its runs, which matters only if it is our own wheel."""
        kinds: tuple[ReferenceKind, ...] = ("published", "ordinary")
        folders = ours.workspace.published, ours.workspace.ordinary
        self._wheels = {
            kind: wheel for kind, folder in zip(kinds, folders) for wheel in folder.glob("*.whl")
        }

    @property
    def kind(self) -> ReferenceKind:
        return next(iter(self._wheels), "lowest level")

    def __str__(self) -> str:
        return REFERENCES[self.kind]

    @contextmanager
    def installed(self, step: Step) -> Iterator[None]:
        """Swaps it in for a while. One that cannot be installed gives way to the next kind."""
        ours = self._ours
        for kind, wheel in list(self._wheels.items()):
            try:
                ours.swap_in(step, wheel, ours.environ)
                break
            except StageError:
                del self._wheels[kind]
                message = (
                    f"The {kind} wheel cannot be installed here, "
                    "so the tests were not compared with it."
                )
                if kind == "published":
                    report(Finding("reference-unusable", "", message))
                else:
                    step.say("note", message)
        try:
            yield
        finally:
            ours.swap_in(step, ours.wheel, ours.environ)
