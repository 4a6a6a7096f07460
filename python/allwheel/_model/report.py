"""The report that goes with each wheel, and the remarks that a reader gets from it.

Reports are stored, so a field is only ever added, with a default.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal

from pydantic import BaseModel, ByteSize, ConfigDict

from allwheel._driver.protocol import (
    BinaryKind,
    Candidate,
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


def details(run: Run) -> str:
    """What there is to say of a run beyond its outcome."""
    counts = [
        f"{count} {word}"
        for count, word in ((run.passed, "passed"), (run.skipped, "skipped"))
        if count
    ]
    return "; ".join(filter(None, [", ".join(counts), run.note]))


def remarks(report: Report) -> Iterator[str]:
    """What a reader must know beyond the verdict, the findings and the table of levels."""
    if report.found_tests:
        yield from report.found_tests.remarks()
    if not report.results_compared and len(report.levels) > 1:
        yield "Results were not compared between levels: there is no compare-command."
    if report.device_code:
        yield from report.device_code.remarks()
    yield from describe_recipe(report.recipe)
    yield from describe_floor(report.floor)
    yield from describe_tuning(report.tuning)
    if report.levels_left_out:
        yield f"Left out, as no machine here runs them: {', '.join(report.levels_left_out)}."
    if report.levels_pruned:
        pruned = ", ".join(
            f"{name} ({gain.ratio:.2f}x)" for name, gain in report.levels_pruned.items()
        )
        yield f"Left out, as no faster on {report.cpu}: {pruned}."
    if report.built_under_emulation:
        yield f"Built and tested under emulation: no real {report.arch} CPU ran this wheel."
    if report.runner == "host":
        yield "Built by the host runner, which isolates nothing."
    yield from describe_ignored(report.ignored_cibuildwheel_keys, report.ignored_settings)
    if report.targets_not_built:
        yield (
            "Not built, though the cibuildwheel configuration has them:"
            f" {_by_platform(report.targets_not_built)}."
        )


def describe_floor(floor: Floor | None) -> Iterator[str]:
    if floor:
        evidence = (
            ", and the published wheel uses that level's instructions"
            if floor.published_wheel_needs_it
            else ""
        )
        yield (
            f"The wheel starts at {floor.level}: the project compiles all of its code with"
            f" {' '.join(floor.flags)}{evidence}. On an older CPU, the import raises ImportError."
        )


def describe_recipe(recipe: AppliedRecipe | None) -> Iterator[str]:
    if recipe:
        owner = "Allwheel's" if recipe.origin == "allwheel" else "the operator's"
        yield f"Using {owner} recipe {recipe.file}, which --no-recipe turns off: {recipe.reason}"
        if recipe.replaced:
            yield f"Given options replace the recipe's {', '.join(recipe.replaced)}."


def describe_ignored(
    cibuildwheel_keys: Iterable[str], settings: Mapping[str, str]
) -> Iterator[str]:
    # Stored lists have the image keys, though the job's own is followed unless `settings` has it.
    if keys := [key for key in cibuildwheel_keys if not key.endswith("-image")]:
        named = (
            f"{key} (apart from --exclude)" if key == "repair-wheel-command" else key
            for key in keys
        )
        yield f"Ignored in the cibuildwheel configuration: {', '.join(named)}."
    for reason in dict.fromkeys(settings.values()):
        names = (name for name, each in settings.items() if each == reason)
        yield f"Ignored {', '.join(names)}: {reason}."


def _by_platform(targets: Iterable[str]) -> str:
    pythons: dict[str, list[str]] = {}
    for python, _, platform in (target.rpartition("-") for target in targets):
        pythons.setdefault(platform, []).extend(filter(None, [python]))
    return "; ".join(
        f"{platform} ({', '.join(each)})" if each else platform
        for platform, each in pythons.items()
    )


def describe_tuning(tuning: Tuning | None) -> Iterator[str]:
    """What `tune` shipped, and what else it tried."""
    if not tuning:
        return
    search = f"in {tuning.seconds:.0f} s of {tuning.budget:g} on {tuning.level}"
    if gain := tuning.gain:
        flags = ["--pgo" if lever == "pgo" else f"--tuning {lever}" for lever in tuning.shipped]
        yield (
            f"Tuned {search}: {'+'.join(tuning.shipped)} ran at {gain.ratio:.2f}x the untuned speed"
            f" ({gain.low:.2f}-{gain.high:.2f}) on fresh timings. To repeat it without a search:"
            f" {' '.join(['--no-tune', *flags])}."
        )
    else:
        yield f"Searched {search}, and shipped the untuned build."
    if others := [
        _describe_candidate(each)
        for each in tuning.candidates
        if not (tuning.gain and each.outcome == "won")
    ]:
        yield f"Candidates not shipped: {', '.join(others)}."
    if any(each.outcome == "no time" for each in tuning.candidates):
        yield "To try them all, use a shorter benchmark-command or a higher ALLWHEEL_TUNE_SECONDS."


def _describe_candidate(candidate: Candidate) -> str:
    speed = (
        f", {candidate.gain.ratio:.2f}x of {'+'.join(candidate.against) or 'untuned'}"
        if candidate.gain
        else ""
    )
    return f"{'+'.join(candidate.levers)} ({candidate.outcome}{speed})"


def is_built_as_pinned(report: Report, pins: Iterable[str]) -> bool:
    """Whether the pins differ from the build's own only in packages that it never installed.

    Every pin binds a build, since only a resolver knows which it will need. Its report tells
    afterwards.
    """
    moved = set(pins).symmetric_difference(report.options.get("pins", []))
    installed = set(map(name_of, [*report.build_requirements, *report.test_requirements]))
    return installed.isdisjoint(map(name_of, moved))
