"""What a job tells whoever watches it: the terminal and the dashboard draw the same events."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

Stage = Literal["prepare", "compile", "train", "benchmark", "assemble", "audit", "verify", "emulate", "compare"]
Kind = Literal["started", "passed", "failed", "skipped", "log", "note"]


@dataclass(frozen=True)
class Event:
    """A stage's change of state, one line of its `log`, or a `note` that the user should see."""

    kind: Kind
    stage: Stage
    level: str | None = None
    text: str = ""


Listener = Callable[[Event], None]
