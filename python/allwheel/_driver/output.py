"""How the driver speaks: one marked line of JSON for each event, among whatever else the runner prints."""

from __future__ import annotations

import json
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

MARKER = "::allwheel::"
_lock = threading.Lock()


def send(kind: str, **fields: object) -> None:
    with _lock:
        sys.stdout.write(f"{MARKER}{json.dumps({'kind': kind, **fields})}\n")
        sys.stdout.flush()


class StageError(Exception):
    """Ends the job. `bad_input` blames the request, and not the project's build or tests."""

    def __init__(
        self, step: Step, cause: str, log_tail: str = "", *, bad_input: bool = False, instruction: str = ""
    ) -> None:
        super().__init__(cause)
        self.step = step
        self.cause = cause
        self.log_tail = log_tail
        self.bad_input = bad_input
        self.instruction = instruction
        """The bytes at an illegal instruction, in hex, for the host to decode."""


@dataclass(frozen=True)
class Step:
    """One cell of the progress grid."""

    stage: str
    level: str | None = None

    def say(self, kind: str, text: str = "") -> None:
        send(kind, stage=self.stage, level=self.level, text=text)

    @contextmanager
    def running(self) -> Iterator[Step]:
        self.say("started")
        try:
            yield self
        except StageError:
            self.say("failed")
            raise
        self.say("passed")
