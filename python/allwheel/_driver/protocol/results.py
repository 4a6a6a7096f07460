"""What each phase of the driver returns. The host validates it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from .stored import Binary, FlagChange, Floor, Gain, Judgement, Run


@dataclass(frozen=True)
class Facts:
    """What the build phase learned."""

    FILE = "facts.json"

    wheel_name: str
    glibc: int
    flags: dict[str, list[FlagChange]]
    """For each level that is shipped."""
    binaries: list[Binary]
    compilers: list[str]
    build_requirements: list[str]
    gains: dict[str, Gain]
    """Over the lowest level."""
    floor: Floor | None = None
    system_packages: list[str] = field(default_factory=list)
    gain_over_published: Gain | None = None


@dataclass(frozen=True)
class ApplicationFacts:
    """The result of the phase measure-application. Names are normalised."""

    versions: dict[str, str] = field(default_factory=dict)
    shares: dict[str, float] = field(default_factory=dict)
    gain: Gain | None = None


@dataclass(frozen=True)
class EmulatedPass:
    """A run of the tests that passed on an emulated CPU."""

    level: str
    """Whose variants it used."""
    cpu_level: str
    loaded: list[str]
    restored: list[str] = field(default_factory=list)
    """Features beyond its level that the CPU kept, since Python or a dependency needs one."""


@dataclass(frozen=True)
class LoadEvidence:
    """Which files the tests loaded, and where: what the audit's findings are weighed against."""

    emulated_passes: list[EmulatedPass] = field(default_factory=list)
    loaded_natively: list[str] = field(default_factory=list)
    """The paths of binaries, whichever variant it was."""


@dataclass(frozen=True)
class Verification:
    """The result of the phase verify, by level."""

    native: dict[str, Run]
    emulated: dict[str, Run]
    sightings: LoadEvidence = field(default_factory=LoadEvidence)
    judgement: Judgement | None = None
    gpus: list[str] = field(default_factory=list)
    """Those that the tests could reach, if the project may use CUDA."""
    installed: list[str] = field(default_factory=list)
    """What the tests' environment holds."""


@dataclass(frozen=True)
class Trial:
    """How far any wheel got on one emulated CPU."""

    level: str
    cpu: str
    outcome: Literal["tested", "imported", "not run", "failed"]
    note: str = ""
    instruction: str = ""
    needs_newer_cpu: bool = False
    """Python or a dependency does not run on this CPU, whatever the wheel does."""


@dataclass(frozen=True)
class Portability:
    """The result of the phase check."""

    trials: list[Trial] = field(default_factory=list)
    sightings: LoadEvidence = field(default_factory=LoadEvidence)
