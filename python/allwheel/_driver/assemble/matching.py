"""Decides which of our binaries match the published ones: by symbols, and once imported."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterator
from pathlib import Path

from ..build.builder import Builder, LevelWheel
from ..build.published import Differences, Published, stays_publishers
from ..build.unpacking import without_paths_and_dates
from ..output import Step
from ..protocol import BuildPlan, Finding, installed_path, part_of
from ..sealed import Probe
from ..verify.probes.importer import module_name
from .baseline import OPENING_CAPSULES
from .inventory import Inventory

_SCRIPT = str(Path(__file__).with_name("names_probe.py"))
_LONGEST_VALUE = 100
_MOST_OF_A_KIND = 20


def match(
    step: Step, builder: Builder, wheels: list[LevelWheel], inventory: Inventory
) -> Differences:
    """The findings for each published binary. `wheels` are the compiled ones, as in `inventory`."""
    plan, published = builder.plan, builder.published
    if not published:
        return {}
    differences: Differences = {path: [] for path in published.binaries}
    for wheel in wheels:
        for path, findings in wheel.differences.items():
            differences[path] += findings
    ours = {installed_path(each.path): each.lowest for each in inventory.binaries}
    modules = {}
    for path, findings in differences.items():
        elf = ours.get(installed_path(path))
        if elf and not plan.builds_on_published:
            findings += published.differences(path, elf)
        name = published.binaries[path].hooks and module_name(installed_path(path))
        if elf and name and not stays_publishers(findings):
            modules[path] = name
    if modules:
        # From source, the higher levels are compared with the lowest, as for a user's own project.
        compared = wheels if plan.builds_on_published else wheels[:1]
        for path, finding in _compare_names(step, builder, published, compared, modules):
            differences[path].append(published.weighed(finding))
    return {path: _first_of_each_kind(plan, findings) for path, findings in differences.items()}


def _first_of_each_kind(plan: BuildPlan, findings: list[Finding]) -> list[Finding]:
    """Shortens the findings, since a library that was linked in brings thousands of symbols."""
    kinds: dict[tuple[str, bool], list[Finding]] = {}
    for finding in dict.fromkeys(findings):
        kinds.setdefault((finding.code, plan.verify.accepts(finding)), []).append(finding)
    return [finding for kind in kinds.values() for finding in kind[:_MOST_OF_A_KIND]]


def _compare_names(
    step: Step,
    builder: Builder,
    published: Published,
    wheels: list[LevelWheel],
    modules: dict[str, str],
) -> Iterator[tuple[str, Finding]]:
    """Imports `modules`, which has their names by path, from each wheel, and compares them."""
    plan = builder.plan
    trees = [
        plan.workspace.folder_of(each.level) / "unpacked" for each in wheels if each.level.runs
    ]
    # Twice, since a value that changes from run to run is no constant.
    requests = [
        {"tree": str(tree), "modules": modules} for tree in (published.tree, published.tree, *trees)
    ]
    probe = Probe([str(builder.environment_for_imports(step)), "-IB", _SCRIPT], requests)
    theirs, again, *levels = (dict(rows) for rows in probe.results(plan))
    compared = theirs.keys() & again.keys()
    for path in sorted(modules.keys() - compared):
        # Holding back one that takes capsules would hold back the compared modules too, so
        # those vouch for it.
        if not compared or published.binaries[path].imports.isdisjoint(OPENING_CAPSULES):
            message = (
                f"The published {part_of(path)} cannot be imported here, so ours was not compared"
                " with it."
            )
            yield path, Finding("names-unknown", part_of(path), message)
    for ours, path in itertools.product(levels, sorted(compared)):
        part = part_of(path)
        if path in ours:
            for finding in _differences(part, ours[path], theirs[path], again[path]):
                yield path, finding
        else:
            message = f"Our {part} cannot be imported, and the published one can."
            yield path, Finding("import-fails", part, message)


def _differences(
    part: str, ours: dict[str, str], theirs: dict[str, str], again: dict[str, str]
) -> Iterator[Finding]:
    """Compares a module's names and constants. `again` is a second import of the published one."""
    for name in sorted(ours.keys() | theirs.keys()):
        owner = name.rpartition(".")[0]
        # The members of a missing class need no findings of their own.
        if theirs.get(name) != again.get(name) or (owner and (owner in ours) != (owner in theirs)):
            continue
        if name not in ours or name not in theirs:
            message = (
                f"Only {'our' if name in ours else 'the published'} {part} has the name {name}."
            )
            yield Finding("name-differs", f"{part}:{name}", message)
        elif without_paths_and_dates(ours[name]) != without_paths_and_dates(theirs[name]):
            same = len(os.path.commonprefix([ours[name], theirs[name]]))  # noqa: RUF071
            start = max(same - _LONGEST_VALUE // 2, 0)
            new, old = (value[start:][:_LONGEST_VALUE] for value in (ours[name], theirs[name]))
            message = f"In our {part}, {name} is {new}, and in the published one {old}."
            yield Finding("constant-differs", f"{part}:{name}", message)
