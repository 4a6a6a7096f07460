"""Gives each package of a requirements file or lock file its advice, and builds nothing."""

import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from allwheel._advice.rules import Advice
from allwheel._fetch.indexes import Indexes
from allwheel._lockfiles.application import (
    SMALLEST_SHARE,
    Progress,
    WholeApplication,
    application_target,
)
from allwheel._lockfiles.preparing import Preparer
from allwheel._lockfiles.reading import read_packages
from allwheel._lockfiles.rebuilding import Rebuild
from allwheel._lockfiles.whole_file import Say
from allwheel._model.settings import load_settings
from allwheel._source.packing.workloads import take_workload
from allwheel._source.planner import Capabilities


@dataclass(frozen=True)
class AdvisedPackage:
    """One package, as `allwheel plan --json` prints it."""

    name: str
    version: str | None
    advice: str
    code: str
    reason: str
    share: float | None
    """Of the benchmark's CPU time, the part in its own compiled code."""


def advise_file(
    path: Path,
    package_options: Path | None,
    given: Mapping[str, Any],
    runner: str,
    progress: Progress,
    say: Say,
) -> list[AdvisedPackage]:
    """The packages in the file's order. With a workload, its benchmark runs in `runner`."""
    lock, by_package = read_packages(path, package_options)
    machine, shares = Capabilities.of_this_machine(load_settings()), None
    with (
        tempfile.TemporaryDirectory(prefix="allwheel-") as folder,
        Indexes(lock.index_settings) as indexes,
    ):
        if given.get("workload"):
            target = application_target(given, by_package, machine.pythons)
            workload, _ = take_workload(given, Path(folder), machine.source_limits, say)
            packed = {**given, "workload": str(workload)}
            shares = WholeApplication(lock, packed, target, runner, progress, say).measured.shares
        say("Reading the published wheels and sources.")
        preparer = Preparer(lock, indexes, given, by_package, machine.archs)
        return [_advised(each, shares) for each in preparer.prepare_all(Path(folder))]


def _advised(rebuild: Rebuild, shares: Mapping[str, float] | None) -> AdvisedPackage:
    name, advice = rebuild.entry.name, rebuild.advice
    share = None if shares is None else shares.get(name, 0.0)
    if rebuild.result == "failed":
        advice = Advice("measure", "failed", rebuild.reason)
    elif not advice:
        advice = Advice("keep", "skipped", rebuild.reason)
    elif not (rebuild.result or advice.is_needed):
        if share is not None and share < SMALLEST_SHARE:
            advice = Advice("keep", "small-share", "it takes too little of the time")
        elif advice.action == "keep":
            advice = replace(advice, reason=f"{advice.reason}, but your options have it built")
    version = rebuild.release.version if rebuild.release else None
    return AdvisedPackage(name, version, advice.action, advice.code, advice.reason, share)
