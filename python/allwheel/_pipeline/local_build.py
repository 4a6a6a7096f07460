"""`allwheel build`: all of a source's jobs, in turn, on this machine."""

import shutil
import tempfile
import threading
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from allwheel._cpu.levels import this_cpu
from allwheel._errors import InputError
from allwheel._fetch.index_settings import with_configured_indexes
from allwheel._model.events import Event, Listener
from allwheel._model.report import Report
from allwheel._model.settings import BuilderSettings, load_settings
from allwheel._pipeline.job import Job, place_file, run_job
from allwheel._runners import choose_runner
from allwheel._runners.host import this_python
from allwheel._source.archives import as_archive, unpack
from allwheel._source.project import read_project
from allwheel._source.selection import choose_levels, choose_pythons, runnable_levels, wheel_covers


def build_locally(
    source: str, given: Mapping[str, object], runner_choice: str, output: Path, listener: Listener
) -> list[Report]:
    """As on the farm, `output` gets the wheels only if every job passed."""
    settings = with_configured_indexes(load_settings())
    with tempfile.TemporaryDirectory(prefix="allwheel-", ignore_cleanup_errors=True) as folder:
        scratch = Path(folder)
        jobs = _plan_jobs(as_archive(source, scratch), given, settings, scratch / "source")
        _require_writable(output)
        runner = choose_runner(runner_choice, settings)
        finished = scratch / "finished"
        reports: list[Report] = []
        for number, job in enumerate(jobs):
            built = (report.wheel.filename for report in reports if report.arch == job.arch)
            wheel = next((finished / name for name in built if wheel_covers(name, job.python)), None)
            action = f"Testing {wheel.name} on" if wheel else "Building for"
            listener(
                Event("note", "prepare", text=f"{action} Python {job.python}, {job.arch}, in {runner.description}.")
            )
            workdir = scratch / str(number)
            result = run_job(
                replace(job, wheel=wheel), runner, settings, workdir, finished, listener, threading.Event()
            )
            reports.append(result.report)
            shutil.rmtree(workdir, ignore_errors=True)
        for file in finished.iterdir():
            place_file(file, output)
    return reports


def _plan_jobs(archive: Path, given: Mapping[str, object], settings: BuilderSettings, scratch: Path) -> list[Job]:
    project = read_project(unpack(archive, scratch, settings.source_limits, str(given.get("package-dir", ""))), given)
    common, runnable = project.options(), runnable_levels(settings)
    jobs = []
    for arch in dict.fromkeys(common.archs or [this_cpu().arch]):
        for python in choose_pythons(project, common, [this_python()]):
            options = project.options(python, arch)
            levels = choose_levels(options, arch, runnable)
            jobs.append(Job(archive, options, python, arch, levels, project_name=project.name))
    shutil.rmtree(scratch)
    return jobs


def _require_writable(output: Path) -> None:
    """Before the build, so that a finished wheel is never lost."""
    try:
        output.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=output).close()
    except OSError as error:
        raise InputError(f"Cannot write to {output}: {error.strerror}. Name another folder with -o.") from None
