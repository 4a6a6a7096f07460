"""Takes a whole file from reading it to writing its copy, on a farm or on this machine."""

import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Protocol

from allwheel._errors import InputError
from allwheel._fetch.indexes import Indexes
from allwheel._lockfiles.application import Measured, Progress, WholeApplication, application_target
from allwheel._lockfiles.copies import wheel_list
from allwheel._lockfiles.entries import LockFile
from allwheel._lockfiles.preparing import Preparer
from allwheel._lockfiles.reading import read_packages
from allwheel._lockfiles.rebuilding import Rebuild
from allwheel._source.packing.workloads import take_workload
from allwheel._source.planner import Capabilities

Say = Callable[[str], None]


class Builder(Protocol):
    """Where a file's packages are built."""

    runner: str
    """Where an application is measured, on this machine."""
    index_url: str | None
    """Where the finished wheels are served. None if they are on disk."""

    @property
    def progress(self) -> Progress: ...

    def get_ready(self) -> Capabilities:
        """Raises what would fail every package."""

    def wheel_of(self, rebuild: Rebuild, scratch: Path) -> Path:
        """The one wheel of a package that was built for an application, on this machine."""

    def start(self, rebuild: Rebuild) -> None:
        """Called for every package before any is finished."""

    def gather(self, path: Path, given: Mapping[str, Any], rebuilds: Sequence[Rebuild]) -> None:
        """Called once all have been started, and again once all have their results."""

    def finish(self, rebuild: Rebuild, heading: str) -> None:
        """Builds the package, or waits for its build, and sets its result."""


@dataclass(frozen=True)
class RebuiltFile:
    """What became of a file."""

    lock: LockFile
    rebuilds: list[Rebuild]
    failed: list[Rebuild]
    has_copy: bool
    measured: Measured | None = None


def rebuild_file(
    path: Path,
    package_options: Path | None,
    given: Mapping[str, Any],
    builder: Builder,
    say: Say,
    *,
    keep_published: bool,
) -> RebuiltFile:
    """Rebuilds a file's packages. If one fails, the copy is written only with `keep_published`."""
    lock, by_package = read_packages(path, package_options)
    for key in ("name", "version"):
        if key in given:
            raise InputError(f"--{key} cannot be the same for every package. Leave it out.")
    _require_writable(lock.copy_path)
    capabilities = builder.get_ready()

    with tempfile.TemporaryDirectory(prefix="allwheel-", ignore_cleanup_errors=True) as folder:
        scratch, application, efforts = Path(folder), None, {}
        if given.get("workload"):
            target = application_target(given, by_package, capabilities.pythons)
            # Once for all packages, so that they get the same files.
            workload, _ = take_workload(given, scratch, capabilities.source_limits, say)
            given = {**given, "workload": str(workload)}
            application = WholeApplication(
                lock, given, target, builder.runner, builder.progress, say
            )
            given, efforts = application.options(), application.efforts()
        with Indexes(lock.index_settings) as indexes:
            preparer = Preparer(lock, indexes, given, by_package, capabilities.archs, efforts)
            rebuilds = _start_all(preparer, builder, scratch, say)
        builder.gather(path, given, rebuilds)
        started = [each for each in rebuilds if not each.result]
        for number, rebuild in enumerate(started, 1):
            builder.finish(rebuild, f"[{number}/{len(started)}] {rebuild.title}")
        if application:
            application.keep_the_faster(rebuilds, partial(builder.wheel_of, scratch=scratch))
        builder.gather(path, given, rebuilds)

    failed = [each for each in rebuilds if each.result == "failed"]
    measured = application.measured if application else None
    outcome = RebuiltFile(lock, rebuilds, failed, keep_published or not failed, measured)
    if outcome.has_copy:
        _write_copy(outcome, builder.index_url)
    return outcome


def _require_writable(copy: Path) -> None:
    try:
        tempfile.TemporaryFile(dir=copy.parent).close()
    except OSError as error:
        raise InputError(
            f"Cannot write {copy}: {error.strerror}. Put the file in a folder of your own."
        ) from None


def _start_all(preparer: Preparer, builder: Builder, scratch: Path, say: Say) -> list[Rebuild]:
    """Fetches the packages, several at a time, and starts each that is to be built."""
    rebuilds = []
    with closing(preparer.prepare_all(scratch)) as prepared:
        for rebuild in prepared:
            if not rebuild.result:
                builder.start(rebuild)
            # The summary lists those that are skipped.
            if rebuild.result != "skipped":
                state = f"sent as build {rebuild.build_id}" if rebuild.build_id else "fetched"
                say(f"{rebuild.title}: {rebuild.result or state}")
            rebuilds.append(rebuild)
    return rebuilds


def _write_copy(outcome: RebuiltFile, index_url: str | None) -> None:
    path = outcome.lock.copy_path
    # The index would also offer wheels that were held, no faster, or tuned for other applications.
    by_links = any(
        each.verdict == "held" or each.options.get("workload") for each in outcome.rebuilds
    )
    built = [each for each in outcome.rebuilds if each.result == "built"]
    replacements = {each.entry: each.replacement(by_links=by_links) for each in built}
    remarks = "".join(
        f"# The rebuild of {each.title} failed, so it is as published.\n" for each in outcome.failed
    )
    wheels = wheel_list(wheel.filename for each in replacements.values() for wheel in each.wheels)
    unfinished = path.with_name(f".{path.name}.part")
    try:
        heading, _, rest = outcome.lock.copy(replacements, index_url).partition("\n")
        unfinished.write_text(f"{heading}\n{remarks}{rest}{wheels}", encoding="utf-8")
        unfinished.replace(path)
    except OSError as error:
        unfinished.unlink(missing_ok=True)
        raise InputError(f"Cannot write {path}: {error}. Fix that and run this again.") from None
