"""From the levels' files to the final wheel's. A binary that loses something on the way stays at the baseline."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from ..build.builder import LevelWheel
from ..output import StageError, Step, listed
from ..protocol import BuildPlan
from .baseline import stated_reasons, with_companions
from .forwarders import ForwarderFactory
from .hazards import build_path_warnings, layout_warnings
from .inventory import Inventory
from .links import Links
from .loading import LoadingComparison
from .symbols import Symbols
from .variants import Layout, Variants, choose_variants, dispatchable


@dataclass(frozen=True)
class Assembly:
    tree: Path
    variants: Variants
    kept: dict[str, str]
    """Why each of these binaries is an ordinary file of the lowest level."""
    warnings: list[str]


def assemble(step: Step, plan: BuildPlan, wheels: list[LevelWheel], inventory: Inventory) -> Assembly:
    links = Links(inventory.binaries, {each.level.name: plan.workspace.folder_of(each.level) for each in wheels})
    if not links.own:
        cause = "the project has programs but no compiled extension or library, so there is nothing to dispatch."
        raise StageError(step, f"{cause} Build it with cibuildwheel.", bad_input=True)
    tree, must_check_cpu = plan.workspace.work / "wheel", wheels[0].level.index > 0
    candidates = dispatchable(links, must_check_cpu=must_check_cpu)
    symbols = Symbols(links, [inventory.tree / name for name in inventory.headers])
    reasons = stated_reasons(links, symbols, plan.keep_baseline)
    comparison = LoadingComparison(step, plan, inventory, links, symbols)
    factory = ForwarderFactory(step, plan, links, wheels[0].path.name)
    while True:
        kept = {path: reason for path, reason in with_companions(reasons, links).items() if path in candidates}
        variants = choose_variants(links, candidates - kept.keys())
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
                f"{path} does not load as it does from an ordinary wheel, even with no forwarder: {loss}. "
                "To ship only ordinary files, set --keep-baseline '*'.",
            )
        reasons.update({path: f"behind a forwarder, {loss}" for path, loss in forwarded.items()})

    warnings = [
        *_baseline_warnings(plan, links, kept, variants, must_check_cpu),
        *layout_warnings(plan, inventory, links, symbols, variants),
        *build_path_warnings(plan, tree),
    ]
    return Assembly(tree, variants, kept, warnings)


def _baseline_warnings(
    plan: BuildPlan, links: Links, kept: dict[str, str], variants: Variants, must_check_cpu: bool
) -> Iterator[str]:
    lowest, *higher = links.levels
    # A file that is the same on every level loses nothing by staying.
    losing = {path: reason for path, reason in kept.items() if links.varies(path)}
    for reason in dict.fromkeys(losing.values()):
        paths = [path for path in losing if losing[path] == reason]
        yield f"Shipped at {lowest} only, because {reason}: {listed(paths)}."
    if not variants and higher:
        yield f"No binary has a forwarder, so the wheel holds {lowest} alone, and not {', '.join(higher)}."
    if kept and must_check_cpu:
        yield f"With no forwarder, these can crash on a CPU below {lowest} instead of saying so: {listed(list(kept))}."
    paths = list(links.binaries)
    for pattern in plan.keep_baseline:
        if not any(fnmatchcase(path, pattern) for path in paths):
            yield f"keep-baseline has {pattern!r}, which matches no binary. The wheel has: {listed(paths)}."
