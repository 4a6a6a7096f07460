"""One attempt at a job: fetch its inputs, call the core, and say how it went."""

import logging
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from allwheel._api.builds import Failure
from allwheel._api.workers import Assignment, Outcome, StoredFile, Success, encodable
from allwheel._client.connection import DiskFullError, RefusalError, ServiceFaultError
from allwheel._cpu.levels import in_order
from allwheel._driver.protocol import Finding
from allwheel._errors import (
    AllwheelError,
    BuildError,
    CancelledError,
    UnavailableError,
    is_disk_full,
)
from allwheel._model.options import Configuration
from allwheel._model.settings import BuilderSettings
from allwheel._model.target import Target
from allwheel._pipeline.inputs import Job
from allwheel._pipeline.job import run_job
from allwheel._runners import Runner
from allwheel._source.planner import LevelChoice
from allwheel_workers.lease import Lease

_LONGEST_MESSAGE = 20_000
_log = logging.getLogger("allwheel.worker")


def attempt(
    lease: Lease,
    assignment: Assignment,
    runner: Runner,
    settings: BuilderSettings,
    folder: Path,
    *,
    disposable: bool,
) -> Outcome:
    """Runs a claimed job in `folder`. Every failure becomes an outcome.

    A `disposable` worker may run the project's before-all and found tests on its own machine.
    """
    try:
        job = _fetch_job(lease, assignment, folder, disposable)
        libc_minor = runner.libc_minor(job.configuration, job.target.arch)
        job = _with_reference(job, lease, assignment, libc_minor, folder)
        workload = assignment.workload_sha256
        job = job.with_workload(
            lease.fetch(workload, folder / "workload" / "workload.tar.gz") if workload else None,
            settings,
            folder,
        )
        # Another host may have a Python that this one lacks, but an image is the same everywhere.
        if runner.is_isolated:
            job = replace(job, later_jobs=_held_back_by(assignment))
        return Outcome(success=_run(lease, job, runner, settings, folder))
    except CancelledError:
        return Outcome()
    except BuildError as error:
        return _failed(**vars(error))
    except (DiskFullError, RefusalError, ServiceFaultError) as error:
        return _failed(str(error))
    except AllwheelError as error:
        return _failed(str(error), code=error.code, try_again=isinstance(error, UnavailableError))
    except Exception as error:
        if is_disk_full(error):
            return _failed("The worker's disk is full. Ask the operator to make room, then retry.")
        _log.exception("Job %s broke the worker's own code", lease.job_id)
        return _failed(
            f"An error in Allwheel itself ({error!r}); the worker's log has more.", try_again=True
        )


def _failed(cause: str, *, log_tail: str = "", try_again: bool = False, **more: Any) -> Outcome:
    """Takes the fields of a `Failure`, which are the attributes of a `BuildError`."""
    cause, log_tail = encodable(cause[:_LONGEST_MESSAGE]), encodable(log_tail[-_LONGEST_MESSAGE:])
    return Outcome(failure=Failure(cause=cause, log_tail=log_tail, **more), try_again=try_again)


def _fetch_job(lease: Lease, assignment: Assignment, folder: Path, disposable: bool) -> Job:
    # The report names the source, so the file keeps its name where that is a safe one.
    name = assignment.source_filename
    name = name if name.isascii() and name.strip(".") and "/" not in name else "source"
    tested = assignment.wheel
    configuration = Configuration.from_json(assignment.options)
    if disposable:
        configuration = replace(
            configuration, before_all_was_given=True, may_find_tests_on_host=True
        )
    return Job(
        source=lease.fetch(assignment.source_sha256, folder / "source" / name),
        configuration=configuration,
        target=Target(assignment.python, assignment.arch),
        levels=LevelChoice(
            in_order(assignment.shipped),
            in_order(assignment.untested),
            in_order(assignment.left_out),
        ),
        build_tag=assignment.build_tag,
        wheel=lease.fetch(tested.sha256, folder / "tested" / tested.filename) if tested else None,
        project_name=assignment.project,
        private_wheels=partial(lease.private_wheels, folder=folder / "private"),
        build_targets=tuple(Target(each.python, each.arch) for each in assignment.build_jobs),
    )


def _with_reference(
    job: Job, lease: Lease, assignment: Assignment, libc_minor: int, folder: Path
) -> Job:
    reference = assignment.reference
    if not reference:
        return job
    if not job.target.installable([reference.filename], libc_minor):
        text = (
            f"The published {reference.filename} is not used: it needs a newer glibc than"
            f" 2.{libc_minor}."
        )
        return replace(job, findings=(Finding("reference-unusable", "", text),))
    return replace(
        job, reference=lease.fetch(reference.sha256, folder / "reference" / reference.filename)
    )


def _run(
    lease: Lease, job: Job, runner: Runner, settings: BuilderSettings, folder: Path
) -> Success:
    workdir, output = folder / "work", folder / "output"
    workdir.mkdir()
    output.mkdir()
    result = run_job(job, runner, settings, workdir, output, lease.listen, lease.cancel)

    def stored(path: Path | None) -> StoredFile | None:
        # A job that only tests another's wheel hands in no wheel.
        if not path or job.wheel:
            return None
        return StoredFile(filename=path.name, sha256=lease.upload(path))

    return Success(
        wheel=stored(result.wheel),
        symbols=stored(result.symbols),
        report=lease.upload(result.report_path),
    )


def _held_back_by(assignment: Assignment) -> dict[Target, Configuration]:
    """The jobs that wait for this one: an architecture's jobs wait for its first."""
    jobs = [each for each in assignment.build_jobs if each.arch == assignment.arch]
    if not jobs or jobs[0].python != assignment.python:
        return {}
    return {
        Target(each.python, each.arch): Configuration.from_json(each.options) for each in jobs[1:]
    }
