"""How the driver speaks: one marked line of JSON for each message."""

from __future__ import annotations

import json
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from .protocol import MARKER, Event, EventKind, Finding, Message, Stop

_lock = threading.Lock()


def send(message: Message) -> None:
    with _lock:
        sys.stdout.write(f"{MARKER}{json.dumps(message, default=vars)}\n")
        sys.stdout.flush()


def report(*findings: Finding) -> None:
    """Tells the host, which counts each finding once."""
    for finding in findings:
        send(Message(finding=finding))


@dataclass(eq=False)
class StageError(Exception):
    """Ends the job. `Stop` explains the fields."""

    step: Step
    cause: str
    log_tail: str = ""
    bad_input: bool = False
    code: str | None = None
    instruction: str = ""

    def __str__(self) -> str:
        return self.cause

    def as_stop(self) -> Stop:
        stage, level = self.step.stage, self.step.level
        return Stop(
            self.cause, stage, level, self.log_tail, self.bad_input, self.code, self.instruction
        )


@dataclass(frozen=True)
class Step:
    """One cell of the progress grid."""

    stage: str
    level: str | None = None

    def say(self, kind: EventKind, text: str = "") -> None:
        send(Message(Event(kind, self.stage, self.level, text)))

    @contextmanager
    def running(self) -> Iterator[Step]:
        with self.beginning():
            yield self
        self.say("passed")

    @contextmanager
    def beginning(self) -> Iterator[Step]:
        """Says so if it fails, and leaves any other ending to the caller."""
        self.say("started")
        try:
            yield self
        except StageError:
            self.say("failed")
            raise


def levels_advice(names: list[str]) -> str:
    return " ".join(f"--levels {name}" for name in names)
