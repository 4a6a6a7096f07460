"""The parts of reports and manifests that the driver fills in.

Users keep those files, so a field is only ever added, with a default, and no value is renamed.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

BinaryKind = Literal["module", "library", "executable", "grafted"]
CandidateOutcome = Literal[
    "won",
    "withdrawn",
    "not confirmed",
    "lost",
    "no time",
    "no compiler",
    "did not build",
    "did not run",
    "other contents",
    "other results",
    "same code",
]
ReferenceKind = Literal["published", "ordinary", "lowest level"]
REFERENCES: dict[ReferenceKind, str] = {
    "published": "the published wheel",
    "ordinary": "an ordinary wheel of the lowest level",
    "lowest level": "this wheel's lowest level",
}
"""Each in words. The reference is the first that there is."""
SetAside = Literal[
    "fails on the reference",
    "hangs on the reference",
    "fails only sometimes",
    "fails here, and skips on the reference",
    "fails here, which accept-failure allows",
    "failed once here, with no time left to repeat it",
    "ran out of time here",
    "is skipped only here",
    "skips only sometimes",
]


@dataclass(frozen=True)
class Binary:
    """One binary of a wheel, as the manifest lists it."""

    path: str
    kind: BinaryKind
    level: str
    """The lowest level that uses it."""
    seen_by_shim: bool = False
    variants: dict[str, str] = field(default_factory=dict)
    guarded_levels: list[str] = field(default_factory=list)
    baseline_reason: str = ""
    """Why it is an ordinary file of the lowest level, where it would otherwise have variants."""


@dataclass(frozen=True)
class Floor:
    """Why a wheel starts above the baseline. Reports and manifests store this."""

    level: str
    flags: list[str]
    levels_below: list[str]
    published_wheel_needs_it: bool


@dataclass(frozen=True)
class FlagChange:
    """What the shim did with one flag, and for which source files."""

    action: Literal["added", "replaced", "raised", "dropped", "kept above the level"]
    flag: str
    files: list[str]
    """At most twenty; `count` has their number."""
    count: int


@dataclass(frozen=True)
class Gain:
    """Speed on benchmark-command as a multiple of another wheel's, with its 90% interval."""

    ratio: float
    low: float
    high: float
    rounds: int


@dataclass(frozen=True)
class Candidate:
    """One set of levers that the search tried."""

    levers: list[str]
    outcome: CandidateOutcome
    gain: Gain | None = None
    against: list[str] = field(default_factory=list)
    """The levers of the build that `gain` is over."""


@dataclass(frozen=True)
class Tuning:
    """What the search of `tune` found."""

    level: str
    shipped: list[str]
    """The levers, which repeat the build without a search."""
    gain: Gain | None
    """Of those over the untuned build, on fresh timings. None if that one is shipped."""
    candidates: list[Candidate]
    seconds: float
    budget: float


@dataclass(frozen=True)
class Run:
    """One level's run on one CPU. A run that fails stops the build, so no report has one."""

    outcome: Literal["tested", "imported", "loaded", "not run"]
    cpu: str = ""
    note: str = ""
    seconds: float = 0
    passed: int | None = None
    skipped: int | None = None


@dataclass(frozen=True)
class Judgement:
    """How a found suite fared beside the reference."""

    reference: ReferenceKind
    passed_on_reference: int
    beyond_budget: int
    set_aside: dict[str, SetAside]
    """By the test's name. At most 200 for each reason."""
    counts_set_aside: dict[SetAside, int]
    not_installed: list[str]
    obstacle: str
    """Why no test counts, if none does."""
    total: int = 0
    """How many tests the reference has. A file that fails or skips as a whole counts as one."""
