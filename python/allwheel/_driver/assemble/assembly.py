"""From the levels' files to the final wheel's. A binary that loses something on the way stays at the baseline."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path

from ..build.builder import LevelWheel
from ..build.published import Differences, stays_publishers
from ..output import StageError, Step, listed, report
from ..protocol import KEEP_PUBLISHED, BuildPlan, Finding
from .baseline import stated_reasons, with_companions
from .forwarders import ForwarderFactory
from .hazards import build_paths, public_layouts
from .inventory import Inventory
from .links import Links
from .loading import LoadingComparison
from .symbols import Symbols
from .variants import Layout, Variants, choose_variants, dispatchable

_REASONS_SHOWN = 12
_NO_MATCH = "our build of it does not match the published one"


@dataclass(frozen=True)
class Assembly:
    tree: Path
    variants: Variants
    kept: dict[str, str]
    """Why each of these binaries is an ordinary file of the lowest level."""


def assemble(
    step: Step,
    plan: BuildPlan,
    wheels: list[LevelWheel],
    inventory: Inventory,
    differences: Differences,
) -> Assembly:
    links = Links(
        inventory.binaries,
        {each.level.name: plan.workspace.folder_of(each.level) for each in wheels},
    )
    if not links.own:
        cause = (
            "the project has programs but no compiled extension or library, so there is nothing to"
            " dispatch."
        )
        raise StageError(step, f"{cause} Build it with cibuildwheel.", bad_input=True)
    tree, must_check_cpu = plan.workspace.work / "wheel", wheels[0].level.index > 0
    candidates = dispatchable(links, must_check_cpu=must_check_cpu)
    symbols = Symbols(links, [inventory.tree / name for name in inventory.headers])
    publishers = {
        path: _NO_MATCH for path, findings in differences.items() if stays_publishers(findings)
    }
    reasons = {
        **_unsafe_to_vary(plan, inventory, links),
        **stated_reasons(links, symbols, plan.keep_baseline),
    }
    reasons.update(publishers)
    comparison = LoadingComparison(step, plan, inventory, links, symbols)
    factory = ForwarderFactory(step, plan, links, wheels[0].path.name)
    while True:
        every_reason = with_companions(reasons, links, publishers)
        kept = {
            path: reason
            for path, reason in every_reason.items()
            if path in candidates or path in publishers
        }
        variants = choose_variants(links, candidates - kept.keys())
        if plan.builds_on_published and not any(map(links.varies, variants)):
            raise keep_published(step, differences, kept)
        Layout(step, plan.workspace, links, variants, tree).fill(inventory.tree)
        factory.make_all(symbols, variants, tree)
        losses = comparison.losses(tree, variants)
        if not losses:
            break
        forwarded = {path: loss for path, loss in losses.items() if path in variants}
        if not forwarded:
            path, loss = next(iter(losses.items()))
            raise StageError(
                step,
                f"{path} does not load as it does from an ordinary wheel, even with no forwarder:"
                f" {loss}. To ship only ordinary files, set --keep-baseline '*'.",
            )
        reasons.update({path: f"behind a forwarder, {loss}" for path, loss in forwarded.items()})

    report(*(finding for findings in differences.values() for finding in findings))
    report(
        *_baseline_findings(
            plan, links, kept, variants, must_check_cpu and not plan.builds_on_published
        )
    )
    report(*build_paths(plan, tree))
    if differing := [name for name, binaries in inventory.differing.items() if not binaries]:
        message = (
            "These files differ between levels, and are shipped as the lowest has them:"
            f" {listed(differing)}."
        )
        report(Finding("levels-differ", "", message))
    return Assembly(tree, variants, kept)


def keep_published(step: Step, differences: Differences, kept: Mapping[str, str]) -> StageError:
    """The answer when none of our binaries is left."""
    mended = [
        finding for findings in differences.values() for finding in findings if finding.is_mended
    ]
    report(*mended)
    # The first of each kind, so that a library's many symbols do not hide the library.
    messages: dict[tuple[str, str], str] = {}
    for finding in mended:
        messages.setdefault((finding.code, finding.subject.partition(":")[0]), finding.message)
    lines = [
        *messages.values(),
        *(f"{path}: {reason}." for path, reason in kept.items() if reason != _NO_MATCH),
    ]
    more = [f"And {len(lines) - _REASONS_SHOWN} more."] if lines[_REASONS_SHOWN:] else []
    heading = (
        "keep the published wheel. None of our binaries can take the place of the publisher's."
    )
    return StageError(
        step, "\n".join([heading, *lines[:_REASONS_SHOWN], *more]), code=KEEP_PUBLISHED
    )


def _unsafe_to_vary(plan: BuildPlan, inventory: Inventory, links: Links) -> dict[str, str]:
    """By path: why a binary must be the one that the wheel's other files were made with."""
    varying = [each.path for each in links.own if links.varies(each.path)]
    ties = [(finding, varying) for finding in public_layouts(plan, inventory)]
    for name, binaries in inventory.differing.items():
        ties.append(
            (
                Finding("file-differs", name, f"{name} is generated differently on each level."),
                binaries,
            )
        )
    reasons = {}
    for finding, binaries in (tie for tie in ties if tie[1]):
        is_accepted = plan.verify.accepts(finding)
        report(replace(finding, is_mended=not is_accepted))
        if not is_accepted:
            reason = (
                f"it goes with {finding.subject}, which can follow the level ({finding.accept_flag}"
                " overrides this)"
            )
            reasons.update(dict.fromkeys(binaries, reason))
    return reasons


def _baseline_findings(
    plan: BuildPlan, links: Links, kept: dict[str, str], variants: Variants, must_check_cpu: bool
) -> Iterator[Finding]:
    lowest, *higher = links.levels
    # A file that is the same on every level loses nothing by staying.
    losing = {path: reason for path, reason in kept.items() if links.varies(path)}
    for reason in dict.fromkeys(losing.values()):
        paths = [path for path in losing if losing[path] == reason]
        message = f"Shipped at {lowest} only, because {reason}: {listed(paths)}."
        yield Finding("kept-baseline", paths[0], message)
    if not variants and higher:
        message = (
            f"No binary has a forwarder, so the wheel holds {lowest} alone, and not"
            f" {', '.join(higher)}."
        )
        yield Finding("kept-baseline", "", message)
    if kept and must_check_cpu:
        message = (
            f"With no forwarder, these can crash on a CPU below {lowest} instead of saying so:"
            f" {listed(list(kept))}."
        )
        yield Finding("no-cpu-check", "", message)
    paths = list(links.binaries)
    for pattern in plan.keep_baseline:
        if not any(fnmatchcase(path, pattern) for path in paths):
            message = (
                f"keep-baseline has {pattern!r}, which matches no binary. The wheel has:"
                f" {listed(paths)}."
            )
            yield Finding("unused-pattern", pattern, message)
