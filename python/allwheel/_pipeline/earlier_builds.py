"""Finds a finished local build in its output folder. A build tag, made from the inputs, is all the record it needs."""

import hashlib
import json
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

from pydantic import ValidationError

from allwheel._model.report import Report
from allwheel._model.settings import BuilderSettings
from allwheel._model.target import Target
from allwheel._pipeline.job import Job
from allwheel._pipeline.results import file_facts
from allwheel._runners.host import COMPILING_VARIABLES


def build_tag_of(jobs: Sequence[Job], runner: str, settings: BuilderSettings) -> str:
    inputs: list[object] = [version("allwheel"), runner, file_facts(jobs[0].source).sha256]
    if runner == "host":
        inputs.append({name: value for name, value in os.environ.items() if COMPILING_VARIABLES.fullmatch(name)})
    if settings.constraints:
        inputs.append(file_facts(settings.constraints).sha256)
    for job in jobs:
        configuration = replace(job.configuration, options=replace(job.configuration.options, rebuild=False))
        image = settings.image_for(configuration, job.target.arch) if runner == "container" else ""
        levels = [[level.name, level in job.levels.untested] for level in job.levels.shipped]
        inputs.append([job.target.identifier, image, levels, configuration.to_json()])
        inputs += [file_facts(file).sha256 for file in (job.reference, job.workload) if file]
    # A build tag starts with a number, and any tag outranks a published wheel that has none.
    return "1x" + hashlib.sha256(json.dumps(inputs, sort_keys=True).encode()).hexdigest()[:12]


def reports_in(output: Path, jobs: Sequence[Job]) -> list[Report]:
    """One for each job, or none unless every job's wheel is there as it was tested."""
    if any(job.configuration.options.rebuild for job in jobs):
        return []
    found = {}
    # After --rebuild with newer compilers, two wheels can differ in their platform tag alone.
    for path in sorted(output.glob(f"*-{jobs[0].build_tag}-*.report.json"), key=lambda path: path.lstat().st_mtime):
        with suppress(OSError, ValidationError):
            report = Report.model_validate_json(path.read_bytes())
            if file_facts(output / report.wheel.filename) == report.wheel:
                found[Target(report.python, report.arch)] = report
    return [found[job.target] for job in jobs] if all(job.target in found for job in jobs) else []
