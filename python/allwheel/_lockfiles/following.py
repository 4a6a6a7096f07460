"""Has a farm follow each package of a requirements file or lock file."""

import tempfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from allwheel._api.upstream import NOTHING_TO_FOLLOW, Follow
from allwheel._client.client import Client
from allwheel._errors import InputError
from allwheel._lockfiles.reading import choose_for, constrained, overrides_keep, read_packages
from allwheel._source.packing.workloads import take_workload


@dataclass(frozen=True)
class FollowResult:
    """What became of one package."""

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
) -> Iterator[FollowResult]:
    """Follows the packages in turn. The versions that the file pins are built too."""
    lock, by_package = read_packages(path, package_options)
    terms = client.upload_terms().capabilities
    with tempfile.TemporaryDirectory(prefix="allwheel-") as scratch:
        # Once for all packages, so that they get the same files.
        workload, _ = take_workload(given, Path(scratch), terms.source_limits, say)
        common = {**given, "workload": str(workload)} if workload else given
        for entry in lock.entries:
            options, targets, reason = choose_for(
                entry, common, by_package, terms.pythons, terms.archs
            )
            if reason:
                yield FollowResult(entry.name, "skipped", reason)
                continue
            versions = str(constrained(lock, entry, targets).specifier)
            if entry.release:
                versions = f"=={entry.release.version}"
            unless_keep = not overrides_keep(entry, options, by_package)
            try:
                follow = client.follow(
                    entry.name, options, versions, delay_hours, say, unless_keep=unless_keep
                )
            except InputError as error:
                if error.code == "no_upstream":
                    raise
                is_skipped = error.code in NOTHING_TO_FOLLOW
                yield FollowResult(entry.name, "skipped" if is_skipped else "failed", str(error))
            else:
                yield FollowResult(entry.name, "followed", follow=follow)
