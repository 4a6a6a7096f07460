"""What the driver prints while it runs: progress, findings, and why it stopped."""

from __future__ import annotations

import shlex
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Literal

from .stored import Tuning

MARKER = "::allwheel::"
"""Starts each `Message`, among whatever else the runner prints."""
STAGES = (
    "prepare",
    "compile",
    "train",
    "tune",
    "benchmark",
    "assemble",
    "audit",
    "verify",
    "emulate",
    "compare",
)
EventKind = Literal["started", "passed", "failed", "skipped", "log", "note"]
NO_EXTENSION = "no_extension"
"""The code of a failure: the project has nothing to compile."""
REFUSED, KEEP_PUBLISHED = "refused", "keep_published"
"""The codes of a job whose findings leave no wheel: without a published wheel, and with one."""
REFERENCE_UNUSABLE = "reference_unusable"
"""The driver cannot install the published wheel, and asks for a new start without it."""
TESTS_UNUSABLE = "tests_unusable"
"""The driver asks for the tests to be set up again, with `VerifyPlan.fallback`."""
DATED_BUILD_FAILED = "dated_build_failed"
"""The code of a failure: the backend failed with the build requirements of tools-date."""


def failure_of(option: str) -> str:
    """The code of a failure: this option's command did not succeed."""
    return f"{option.replace('-', '_')}_failed"


def missing_from_source(option: str, name: str) -> str:
    """Either side may be the first to find it."""
    return (
        f"{option} names {name!r}, which is not in the source. Source distributions often leave "
        "tests out: build from the repository, or set the option to something else."
    )


@dataclass(frozen=True)
class Finding:
    """Something that a job noticed about its wheel. The host's table of codes gives its effect."""

    code: str
    subject: str
    """A file, a test, FILE:SYMBOL or the like. The patterns of `accept` match this."""
    message: str
    is_mended: bool = False
    """The binary stays at the baseline because of it, so the wheel does not have the fault."""

    def matches(self, accepted: str) -> bool:
        """Whether an item of `accept`, which is CODE or CODE:PATTERN, names this finding."""
        code, _, pattern = accepted.partition(":")
        return code == self.code and (
            pattern in ("", self.subject) or fnmatchcase(self.subject, pattern)
        )

    @property
    def accept_flag(self) -> str:
        """The flag that lets this finding pass, and no other."""
        return (
            f"--accept {shlex.quote(f'{self.code}:{self.subject}' if self.subject else self.code)}"
        )


@dataclass(frozen=True)
class Event:
    """A stage's change of state, one line of its `log`, or a `note` that the user should see."""

    kind: EventKind
    stage: str
    level: str | None = None
    text: str = ""


@dataclass(frozen=True)
class Stop:
    """Why the driver ended the job."""

    cause: str
    stage: str | None = None
    level: str | None = None
    log_tail: str = ""
    bad_input: bool = False
    """The request is to blame, and not the project's build or tests."""
    code: str | None = None
    instruction: str = ""
    """The bytes at an illegal instruction, in hex, for the host to decode."""


@dataclass(frozen=True)
class Message:
    """One line of the driver's output. If no other field is set, it is the last, with `result`."""

    event: Event | None = None
    stop: Stop | None = None
    result: object = None
    finding: Finding | None = None
    tuning: Tuning | None = None
    """Sent as soon as the search ends, so that the host knows of a winner that fails later."""
    awaits_task: bool = False
    """The driver waits until the host has had `Workspace.task_archive` run."""
