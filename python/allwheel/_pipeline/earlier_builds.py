"""Finds a finished local build in its output folder. Its build tag and its reports are all the record it needs."""

import hashlib
import json
import os
import secrets
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

from pydantic import ValidationError

from allwheel._model.report import Report, is_built_as_pinned
from allwheel._model.settings import BuilderSettings
from allwheel._model.target import Target
from allwheel._pipeline.inputs import Job
from allwheel._pipeline.results import file_facts
from allwheel._runners.host import COMPILING_VARIABLES

_OWN_DIGITS = 6


def new_build_tag(jobs: Sequence[Job], runner: str, settings: BuilderSettings) -> str:
    """A hash of the inputs, and then a part of its own, so that a file name never gets a second content."""
    inputs: list[object] = [version("allwheel"), runner, file_facts(jobs[0].source).sha256]
    if runner == "host":
        inputs.append(
            {
                name: value
                for name, value in os.environ.items()
                if COMPILING_VARIABLES.fullmatch(name)
            }
        )
    if settings.constraints:
        inputs.append(file_facts(settings.constraints).sha256)
    for job in jobs:
        options = replace(job.configuration.options, rebuild=False, pins=())
        configuration = replace(job.configuration, options=options)
        image = settings.image_for(configuration, job.target.arch) if runner == "container" else ""
        levels = [[level.name, level in job.levels.untested] for level in job.levels.shipped]
        inputs.append([job.target.identifier, image, levels, configuration.to_json()])
        inputs += [file_facts(file).sha256 for file in (job.reference, job.workload) if file]
    # A build tag starts with a number, and any tag outranks a published wheel that has none.
    digest = hashlib.sha256(json.dumps(inputs, sort_keys=True).encode()).hexdigest()
    return f"1x{digest[:12]}{secrets.token_hex(_OWN_DIGITS // 2)}"


def reports_in(
    output: Path, jobs: Sequence[Job], image_id_of: Callable[[Job], str]
) -> list[Report]:
    """Those of the newest build with the same inputs, pins and images, whose wheels are there as they were tested."""
    if any(job.configuration.options.rebuild for job in jobs):
        return []
    pattern = f"*-{str(jobs[0].build_tag)[:-_OWN_DIGITS]}*.report.json"
    builds: dict[str, dict[Target, Report]] = {}
    for path in sorted(output.glob(pattern), key=lambda path: -path.lstat().st_mtime):
        with suppress(OSError, ValidationError):
            report = Report.model_validate_json(path.read_bytes())
            if file_facts(output / report.wheel.filename) == report.wheel:
                builds.setdefault(path.name.split("-")[2], {})[
                    Target(report.python, report.arch)
                ] = report

    def serves(report: Report | None, job: Job) -> bool:
        if not report or not is_built_as_pinned(report, job.configuration.options.pins):
            return False
        return not report.image_id or report.image_id == image_id_of(job)

    for found in builds.values():
        if all(serves(found.get(job.target), job) for job in jobs):
            return [found[job.target] for job in jobs]
    return []
