"""From the levels' files to the final wheel's.

A binary that loses something behind a forwarder stays at the baseline, and the layout starts again.
"""

from __future__ import annotations

import mmap
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from ..build.builder import LevelWheel
from ..build.published import Differences, stays_publishers
from ..output import StageError, Step, report
from ..protocol import KEEP_PUBLISHED, BuildPlan, Finding, listed
from .baseline import Reasons, stated_reasons, tied_to_other_files, with_companions
from .forwarders import ForwarderCompiler
from .interfaces import interfaces
from .inventory import HEADER_ENDINGS, Inventory
from .loading import LoadingComparison
from .symbols import Symbols
from .variants import choose_variants, dispatchable, lay_out

_REASONS_SHOWN = 12
_NO_MATCH = "our build of it does not match the published one"
# Assertions and debug information name sources, which nothing opens at run time.
_SOURCE_ENDINGS = (*HEADER_ENDINGS, ".c", ".cc", ".cpp", ".cu", ".pxd", ".pyx", ".rs")


@dataclass(frozen=True)
class Assembly:
    """The final wheel's files. Binaries are named by their paths."""

    tree: Path
    variants: dict[str, dict[str, str]]
    """For each binary with a forwarder, each level's file."""
    kept: dict[str, str]
    """Why each of these binaries is an ordinary file of the lowest level."""


def assemble(
    step: Step,
    plan: BuildPlan,
    wheels: list[LevelWheel],
    inventory: Inventory,
    differences: Differences,
) -> Assembly:
    if not inventory.own:
        cause = (
            "the project has programs but no compiled extension or library, so there is nothing "
            "to dispatch. Build it with cibuildwheel."
        )
        raise StageError(step, cause, bad_input=True)
    tree, must_check_cpu = plan.workspace.work / "wheel", wheels[0].level.index > 0
    candidates = dispatchable(inventory, must_check_cpu=must_check_cpu)
    symbols = Symbols(inventory)
    by_path = {each.path: each for each in inventory.binaries}
    publishers = {
        by_path[path]: _NO_MATCH for path, found in differences.items() if stays_publishers(found)
    }
    reasons = tied_to_other_files(plan, inventory)
    reasons |= stated_reasons(inventory, symbols, plan.keep_baseline) | publishers
    if inventory.levels_are_alike and not must_check_cpu:
        reasons |= dict.fromkeys(candidates, "every level compiled to the same code")
    comparison = LoadingComparison(step, plan, inventory, symbols)
    compiler = ForwarderCompiler(step, plan, wheels[0].path.name, inventory.levels)
    while True:
        kept = {
            binary: reason
            for binary, reason in with_companions(reasons, inventory, publishers).items()
            if binary in candidates or binary in publishers
        }
        variants = choose_variants([each for each in candidates if each not in kept])
        if plan.builds_on_published and not any(each.varies for each in variants):
            raise keep_published(step, differences, kept)
        lay_out(step, plan.workspace, inventory, variants, tree)
        for interface in interfaces(inventory, symbols, variants):
            compiler.make(interface, variants[interface.binary], tree)
        losses = comparison.losses(tree, variants)
        if not losses:
            break
        if losses.keys().isdisjoint(variants):
            binary, loss = next(iter(losses.items()))
            raise StageError(
                step,
                f"{binary.path} does not load as it does from an ordinary wheel, even with no "
                f"forwarder: {loss}. To ship only ordinary files, set --keep-baseline '*'.",
            )
        reasons |= {
            each: f"behind a forwarder, {loss}" for each, loss in losses.items() if each in variants
        }

    assembly = Assembly(
        tree,
        {binary.path: files for binary, files in variants.items()},
        {binary.path: reason for binary, reason in kept.items()},
    )
    for findings in differences.values():
        report(*findings)
    report(*_remarks(plan, inventory, assembly, must_check_cpu), *_build_paths(plan, tree))
    return assembly


def keep_published(step: Step, differences: Differences, kept: Reasons) -> StageError:
    """The end of a job in which none of our binaries is left, with the reasons."""
    # The first of each kind, so that a library's many symbols do not hide the library.
    messages: dict[object, str] = {}
    for finding in (each for found in differences.values() for each in found if each.is_mended):
        report(finding)
        messages.setdefault((finding.code, finding.subject.partition(":")[0]), finding.message)
    lines = list(messages.values())
    lines += (f"{each.path}: {reason}." for each, reason in kept.items() if reason != _NO_MATCH)
    if rest := lines[_REASONS_SHOWN:]:
        lines[_REASONS_SHOWN:] = [f"And {len(rest)} more."]
    cause = "keep the published wheel. None of our binaries can take the place of the publisher's."
    return StageError(step, "\n".join([cause, *lines]), code=KEEP_PUBLISHED)


def _remarks(
    plan: BuildPlan, inventory: Inventory, assembly: Assembly, must_check_cpu: bool
) -> Iterator[Finding]:
    """The findings about what the wheel holds for the lowest level only."""
    lowest, *higher = inventory.levels
    # A file that is the same on every level loses nothing by staying.
    losing = defaultdict(list)
    for binary in inventory.binaries:
        if binary.path in assembly.kept and binary.varies:
            losing[assembly.kept[binary.path]].append(binary.path)
    for reason, paths in losing.items():
        message = f"Shipped at {lowest} only, because {reason}: {listed(paths)}."
        yield Finding("kept-baseline", paths[0], message)
    if higher and not assembly.variants:
        code, cause = (
            ("same-code", "Every level compiled to the same code")
            if inventory.levels_are_alike
            else ("kept-baseline", "No binary has a forwarder")
        )
        message = f"{cause}, so this is an ordinary wheel for {lowest}, without {listed(higher)}."
        yield Finding(code, "", message)
    if assembly.kept and must_check_cpu and not plan.builds_on_published:
        message = (
            f"With no forwarder, these can crash on a CPU below {lowest} instead of saying so: "
            f"{listed(list(assembly.kept))}."
        )
        yield Finding("no-cpu-check", "", message)
    paths = [each.path for each in inventory.binaries]
    for pattern in plan.keep_baseline:
        if not any(fnmatchcase(path, pattern) for path in paths):
            message = (
                f"keep-baseline has {pattern!r}, which matches no binary. "
                f"The wheel has: {listed(paths)}."
            )
            yield Finding("unused-pattern", pattern, message)
    if differing := [name for name, tied in inventory.differing.items() if not tied]:
        message = (
            "These files differ between levels, and are shipped as the lowest has them: "
            f"{listed(differing)}."
        )
        yield Finding("levels-differ", "", message)


def _build_paths(plan: BuildPlan, tree: Path) -> Iterator[Finding]:
    """A finding if files of the wheel name a folder of the build."""
    work, toolbox = (re.escape(str(each)) for each in (plan.workspace.work, plan.workspace.toolbox))
    pattern = re.compile(os.fsencode(rf"(?:{work}|{toolbox})/[\w./+-]*"))
    found = {}
    for file in sorted(tree.rglob("*")):
        # A bill of materials is meant to tell where things came from.
        if not file.is_file() or not file.stat().st_size or file.match("*.dist-info/sboms/*"):
            continue
        with file.open("rb") as stream, mmap.mmap(stream.fileno(), 0, prot=mmap.PROT_READ) as data:
            named = map(os.fsdecode, pattern.findall(data))
        if paths := [path for path in named if not path.endswith(_SOURCE_ENDINGS)]:
            found[str(file.relative_to(tree))] = paths[0]
    if found:
        message = (
            "These files name a folder of the build, which no user will have: "
            f"{listed(list(found))}. One is {next(iter(found.values()))}. That is harmless unless "
            "the project uses the path at run time."
        )
        yield Finding("build-path", "", message)
