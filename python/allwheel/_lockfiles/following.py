"""Has a farm follow each package of a requirements file or lock file."""

import tempfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from allwheel._api.builds import UploadTerms
from allwheel._api.upstream import NOTHING_TO_FOLLOW, Follow
from allwheel._client.client import Client
from allwheel._client.connection import RefusalError
from allwheel._errors import InputError
from allwheel._lockfiles.entries import Entry, LockFile
from allwheel._lockfiles.package_options import PackageOptions, read_package_options
from allwheel._lockfiles.rebuilding import constrained, open_lock_file
from allwheel._model.target import Target
from allwheel._source.packing.workloads import take_workload


@dataclass(frozen=True)
class Outcome:
    name: str
    result: Literal["followed", "skipped", "failed"]
    reason: str = ""
    follow: Follow | None = None


def follow_file(
    client: Client,
    path: Path,
    package_options: Path | None,
    given: Mapping[str, Any],
    delay_hours: float | None,
    say: Callable[[str], None],
) -> Iterator[Outcome]:
    """The versions that the file pins are built too."""
    lock = open_lock_file(path)
    if not lock.entries:
        raise InputError(f"{path} lists no package. Give a requirements file or a lock file.")
    by_package = (
        read_package_options(package_options, [each.name for each in lock.entries])
        if package_options
        else {}
    )
    terms = client.upload_terms()
    with tempfile.TemporaryDirectory(prefix="allwheel-") as scratch:
        # Once for all packages, so that they get the same files.
        workload, _ = take_workload(given, Path(scratch), terms.capabilities.source_limits, say)
        common = {**given, "workload": str(workload)} if workload else given
        for entry in lock.entries:
            own = by_package.get(entry.name, PackageOptions())
            options = {**common, **own.given}
            targets = _targets(entry, options, terms)
            if reason := _reason_to_skip(entry, own, targets):
                yield Outcome(entry.name, "skipped", reason)
                continue
            try:
                follow = client.follow(
                    entry.name, options, _versions(lock, entry, targets), delay_hours, say
                )
            except InputError as error:
                if isinstance(error, RefusalError) and error.code == "no_upstream":
                    raise
                yield Outcome(
                    entry.name,
                    "skipped" if error.code in NOTHING_TO_FOLLOW else "failed",
                    str(error),
                )
            else:
                yield Outcome(entry.name, "followed", follow=follow)


def _targets(entry: Entry, options: Mapping[str, Any], terms: UploadTerms) -> list[Target]:
    pythons, archs = options.get("python") or terms.pythons, options.get("archs") or terms.archs
    return list(
        filter(entry.applies, (Target(python, arch) for python in pythons for arch in archs))
    )


def _reason_to_skip(entry: Entry, own: PackageOptions, targets: list[Target]) -> str:
    if entry.left_out:
        return entry.left_out
    if own.skip:
        return "its options say skip"
    if not entry.requirement:
        return "it does not come from an index"
    return "" if targets else "its marker rules out what the farm builds for"


def _versions(lock: LockFile, entry: Entry, targets: list[Target]) -> str:
    return (
        f"=={entry.release.version}"
        if entry.release
        else str(constrained(lock, entry, targets).specifier)
    )
