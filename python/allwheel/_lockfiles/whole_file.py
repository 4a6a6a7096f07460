"""Takes a whole file from reading it to writing its copy. Only the builder differs between a farm and this machine."""

import tempfile
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Protocol

from allwheel._errors import InputError
from allwheel._fetch.indexes import Indexes
from allwheel._lockfiles.application import (
    Measured,
    Progress,
    WholeApplication,
    application_target,
    check_application,
)
from allwheel._lockfiles.entries import LockFile
from allwheel._lockfiles.package_options import PackageOptions, read_package_options
from allwheel._lockfiles.rebuilding import Preparer, Rebuild, open_lock_file
from allwheel._lockfiles.wheel_list import wheel_list
from allwheel._model.settings import SourceLimits
from allwheel._source.packing.workloads import take_workload

_FETCHES_AT_ONCE = 8
Say = Callable[[str], None]


class Builder(Protocol):
    @property
    def runner(self) -> str:
        """Where an application is measured, on this machine."""

    @property
    def progress(self) -> Progress: ...

    @property
    def index_url(self) -> str | None:
        """Where the finished wheels are served. None if they are on disk."""

    def get_ready(self) -> Sequence[str]:
        """Raises what would fail every package. Returns the architectures that are built by default."""

    def source_limits(self) -> SourceLimits: ...

    def default_pythons(self) -> Sequence[str]: ...

    def wheel_of(self, rebuild: Rebuild, scratch: Path) -> Path:
        """The one wheel of a package that was built for an application, on this machine."""

    def start(self, rebuild: Rebuild) -> None:
        """Called for every package before any is finished."""

    def gather(self, path: Path, given: Mapping[str, Any], rebuilds: Sequence[Rebuild]) -> None:
        """Called once all have been started."""

    def finish(self, rebuild: Rebuild, heading: str) -> None:
        """Gives it a result."""


@dataclass(frozen=True)
class Outcome:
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
) -> Outcome:
    lock = open_lock_file(path)
    if not lock.entries:
        raise InputError(f"{path} lists no package. Give a requirements file or a lock file.")
    by_package = (
        read_package_options(package_options, [each.name for each in lock.entries])
        if package_options
        else {}
    )
    for key in ("name", "version"):
        if key in given:
            raise InputError(f"--{key} cannot be the same for every package. Leave it out.")
    _require_writable(lock.copy_path)
    archs = builder.get_ready()

    with tempfile.TemporaryDirectory(prefix="allwheel-", ignore_cleanup_errors=True) as scratch:
        application = _application(lock, given, by_package, builder, Path(scratch), say)
        measured = application.survey(say) if application else None
        given, passed_over = (
            (application.options(), application.passed_over()) if application else (given, set())
        )
        with Indexes(lock.index_settings) as indexes:
            preparer = Preparer(lock, indexes, given, by_package, archs, passed_over)
            rebuilds = _start_all(preparer, builder, Path(scratch), say)
        builder.gather(path, given, rebuilds)
        started = [each for each in rebuilds if not each.result]
        for number, rebuild in enumerate(started, 1):
            builder.finish(rebuild, f"[{number}/{len(started)}] {rebuild.title}")
        if application and measured:
            wheel_of = partial(builder.wheel_of, scratch=Path(scratch))
            measured.together = application.keep_the_faster(rebuilds, wheel_of, say)

    failed = [each for each in rebuilds if each.result == "failed"]
    outcome = Outcome(
        lock, rebuilds, failed, has_copy=keep_published or not failed, measured=measured
    )
    if outcome.has_copy:
        _write_copy(outcome, builder.index_url)
    return outcome


def _application(
    lock: LockFile,
    given: Mapping[str, Any],
    by_package: Mapping[str, PackageOptions],
    builder: Builder,
    scratch: Path,
    say: Say,
) -> WholeApplication | None:
    if not given.get("workload"):
        return None
    check_application(given, by_package)
    target = application_target(given, builder.default_pythons())
    # Once for all packages, so that they get the same files.
    workload, _ = take_workload(given, scratch, builder.source_limits(), say)
    return WholeApplication(
        lock, {**given, "workload": str(workload)}, target, builder.runner, builder.progress
    )


def _require_writable(copy: Path) -> None:
    try:
        tempfile.TemporaryFile(dir=copy.parent).close()
    except OSError as error:
        raise InputError(
            f"Cannot write {copy}: {error.strerror}. Put the file in a folder of your own."
        ) from None


def _start_all(preparer: Preparer, builder: Builder, scratch: Path, say: Say) -> list[Rebuild]:
    entries, rebuilds = preparer.lock.entries, []
    pool = ThreadPoolExecutor(_FETCHES_AT_ONCE)
    try:
        for rebuild in pool.map(
            preparer.prepare, entries, [scratch / str(number) for number in range(len(entries))]
        ):
            if not rebuild.result:
                builder.start(rebuild)
            state = (
                f"sent as build {rebuild.build_id}"
                if rebuild.build_id
                else rebuild.result or "fetched"
            )
            if rebuild.entry.name not in preparer.passed_over:
                say(f"{rebuild.title}: {state}")
            rebuilds.append(rebuild)
    finally:
        pool.shutdown(cancel_futures=True)
    return rebuilds


def _write_copy(outcome: Outcome, index_url: str | None) -> None:
    path = outcome.lock.copy_path
    # The index would also offer the wheels that were held or no faster, and those tuned for other applications.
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
