"""The sentences that tell a reader what a report holds beyond its verdict and its findings."""

from collections.abc import Iterable, Iterator, Mapping

from allwheel._driver.protocol import (
    Candidate,
    Floor,
    Run,
    Tuning,
)
from allwheel._model.options import AppliedRecipe
from allwheel._model.report import Report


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
        yield (
            "To try them all, use a shorter benchmark-command, a higher ALLWHEEL_TUNE_SECONDS or,"
            " with -r, --tune-percent 100."
        )


def _describe_candidate(candidate: Candidate) -> str:
    speed = (
        f", {candidate.gain.ratio:.2f}x of {'+'.join(candidate.against) or 'untuned'}"
        if candidate.gain
        else ""
    )
    return f"{'+'.join(candidate.levers)} ({candidate.outcome}{speed})"
