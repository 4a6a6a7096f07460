"""The report that goes with each wheel.

Reports are stored, so a field is only ever added, with a default.
"""

from collections.abc import Iterable, Iterator
from typing import Any, Literal

from pydantic import BaseModel, ByteSize, ConfigDict

from allwheel._driver.protocol import (
    BinaryKind,
    FlagChange,
    Floor,
    Gain,
    Run,
    Tuning,
    name_of,
)
from allwheel._model.findings import Weighed
from allwheel._model.found_tests import FoundTests
from allwheel._model.options import AppliedRecipe
from allwheel._model.origin import Origin


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True)


class FileFacts(_Part):
    """A file's name, hash and size in bytes."""

    filename: str
    sha256: str
    size: int


class LevelReport(_Part):
    """What was run and measured on one CPU level."""

    name: str
    proof: Literal["emulated", "native", "not run"]
    """Where the level ran, even if it was only imported. An emulated level ran natively too."""
    native: Run
    emulated: Run
    size: int = 0
    """Compressed bytes that this level adds to the wheel."""
    differs_from_below: bool | None = None
    flags: list[FlagChange] = []
    """Every compiler flag that was changed."""
    gain: Gain | None = None
    """The speed on `benchmark-command` against the lowest level."""


class BinaryReport(_Part):
    """One binary of the wheel, with its variants."""

    path: str
    kind: BinaryKind
    seen_by_shim: bool
    variants: dict[str, str] = {}
    """Each level's file. Empty where one file serves all levels."""
    features_above_level: dict[str, list[str]] = {}
    """By level, what the instruction audit found."""
    guarded_levels: list[str] = []
    """Levels above which the project compiled all of it, and so must guard its import."""
    baseline_reason: str = ""
    """Why it is an ordinary file of the lowest level, where it would otherwise have variants."""


class DeviceCode(_Part):
    """A wheel's code for GPUs."""

    architectures: list[str]
    """Machine code as sm_80, and PTX as compute_80."""
    size: int
    """Compressed bytes that it adds to the wheel."""
    size_of_repeats: int
    """The part of `size` that is in a binary's variants beyond the first."""
    gpus: list[str] = []
    """Those that the tests could reach. Empty if no tests ran."""

    def remarks(self) -> Iterator[str]:
        size = ByteSize(self.size).human_readable(separator=" ")
        repeats = ByteSize(self.size_of_repeats).human_readable(separator=" ")
        target = f" for {', '.join(self.architectures)}" if self.architectures else ""
        repeated = (
            f", of which {repeats} repeats it for higher CPU levels" if self.size_of_repeats else ""
        )
        yield f"Device code{target} takes {size} of the wheel{repeated}."
        if self.gpus:
            yield f"The tests had a GPU to run it on: {', '.join(dict.fromkeys(self.gpus))}."
        else:
            yield "No GPU ran the tests, so the device code is untested."


class Report(_Part):
    """How one wheel was built and tested, and its verdict."""

    schema_version: Literal[1] = 1
    allwheel_version: str
    name: str
    version: str
    python: str
    arch: str
    wheel: FileFacts
    source: FileFacts
    origin: Origin | None = None
    """Set if the source came from a git checkout, or from a CI job with trusted publishing."""
    verdict: Literal["fit", "held"] | None = None
    """Null in a report from a release that had no verdicts."""
    findings: list[Weighed] = []
    """Everything that the job noticed, and who accepted it."""
    published: FileFacts | None = None
    """The wheel that this one replaces. Without from-source, it is the lowest level."""
    runner: Literal["host", "container"]
    image: str | None = None
    image_id: str | None = None
    compilers: list[str] = []
    build_requirements: list[str] = []
    """All that the build's environment held, as NAME==VERSION."""
    test_requirements: list[str] = []
    """All that the tests' environment held, as NAME==VERSION."""
    system_packages: list[str] = []
    """Those that the container got for the build, as NAME=VERSION."""
    options: dict[str, Any] = {}
    recipe: AppliedRecipe | None = None
    ignored_cibuildwheel_keys: list[str] = []
    ignored_settings: dict[str, str] = {}
    """What else the user set that was not followed, each with its reason."""
    targets_not_built: list[str] = []
    """The identifiers and platforms that cibuildwheel's configuration selects beyond this build."""
    levels: list[LevelReport]
    floor: Floor | None = None
    """Set if the project's own flags make the wheel start above the baseline."""
    levels_left_out: list[str] = []
    """The levels that no machine could run."""
    levels_pruned: dict[str, Gain] = {}
    """Built and timed, but left out as no faster than the level below."""
    gain_over_published: Gain | None = None
    """The speed against the published wheel, on the highest level that ran."""
    tuning: Tuning | None = None
    """Each candidate that `tune` tried, and the winner."""
    cpu: str = ""
    """The CPU that built, tested and timed the wheel."""
    built_under_emulation: bool = False
    symbols: FileFacts | None = None
    binaries: list[BinaryReport] = []
    device_code: DeviceCode | None = None
    """Set if the source has a `.cu` file and the wheel has device code."""
    tests_ran: bool
    why_no_tests_ran: str = "there is no test-command"
    """Empty if some ran."""
    found_tests: FoundTests | None = None
    results_compared: bool = False
    """Whether a `compare-command` ran."""
    warnings: list[str] = []
    """The messages of the findings, but for those that other fields state."""
    seconds: dict[str, float] = {}
    """The wall-clock time of each stage."""


def is_built_as_pinned(report: Report, pins: Iterable[str]) -> bool:
    """Whether the pins differ from the build's own only in packages that it never installed.

    Every pin binds a build, since only a resolver knows which it will need. Its report tells
    afterwards.
    """
    moved = set(pins).symmetric_difference(report.options.get("pins", []))
    installed = set(map(name_of, [*report.build_requirements, *report.test_requirements]))
    return installed.isdisjoint(map(name_of, moved))
