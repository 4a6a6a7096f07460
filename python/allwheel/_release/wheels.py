"""Builds a release's CPython manylinux wheels, by the settings that cibuildwheel has read."""

import tempfile
import threading
from dataclasses import replace
from pathlib import Path
from typing import Any

from cibuildwheel.environment import EnvironmentAssignmentRaw
from cibuildwheel.options import BuildOptions
from cibuildwheel.util.packaging import DependencyConstraints

from allwheel._driver.protocol import Finding
from allwheel._fetch.index_settings import with_configured_indexes
from allwheel._fetch.sources import Fetched
from allwheel._model.report import Report
from allwheel._model.settings import BuilderSettings, load_settings
from allwheel._model.target import Target
from allwheel._pipeline.inputs import Job, note
from allwheel._pipeline.job import run_job
from allwheel._pipeline.local_build import digest_of_inputs, image_id_of, sharing_wheel
from allwheel._pipeline.results import file_facts
from allwheel._release.folder import ReleaseFolder
from allwheel._release.selection import Selection
from allwheel._runners import choose_runner
from allwheel._runners.monitor import Listener
from allwheel._source.packing.workloads import take_workload
from allwheel._source.planner import choose_levels, runnable_levels
from allwheel._source.project import read_project


def build_ours(
    selection: Selection,
    got: Fetched,
    runner_choice: str,
    folder: ReleaseFolder,
    listener: Listener,
) -> list[Report]:
    """Each target is a step of its own, so a failure loses no earlier wheel."""
    settings = with_configured_indexes(load_settings())
    engine = selection.options.build_options(selection.ours[0].identifier).container_engine.name
    if engine == "podman" and not settings.engine:
        settings = settings.model_copy(update={"engine": engine})
    runner = choose_runner(runner_choice, settings)
    reports: list[Report] = []

    def deliver(job: Job, image_id: str) -> None:
        def make(output: Path) -> None:
            listener(note(f"Building {job.target.identifier}, in {runner.description}."))
            with tempfile.TemporaryDirectory(dir=scratch, ignore_cleanup_errors=True) as workdir:
                run_job(job, runner, settings, Path(workdir), output, listener, threading.Event())

        inputs = [
            # The folder knows the source by its contents. This archive has the files' times too.
            digest_of_inputs([job], None, runner, settings),
            selection.settings_of(job.target.identifier),
            settings.model_dump(),
            image_id,
            job.options.pins,
            job.origin,
            job.wheel and file_facts(job.wheel),
        ]
        files = folder.step(lambda: inputs, make)
        report = next(file for file in files if file.suffix == ".json")
        reports.append(Report.model_validate_json(report.read_bytes()))

    with tempfile.TemporaryDirectory(prefix="allwheel-") as name:
        scratch = Path(name)
        workload, given = take_workload(
            got.options, scratch, settings.source_limits, lambda text: listener(note(text))
        )
        jobs = [
            plan_job(selection, target, got, given, settings).with_workload(
                workload, settings, scratch
            )
            for target in selection.ours
        ]
        # This also finds a Python that the image lacks, before anything is compiled.
        image_ids = [image_id_of(job, runner, settings, listener) for job in jobs]
        for job, image_id in zip(jobs, image_ids, strict=True):
            job = sharing_wheel(job, reports, folder.output)
            deliver(replace(job, wheel=job.wheel and folder.delivered[job.wheel]), image_id)
    return reports


def plan_job(
    selection: Selection,
    target: Target,
    got: Fetched,
    given: dict[str, Any],
    settings: BuilderSettings,
) -> Job:
    """`given` are the options of `got`, with only the name of a workload."""
    asked = selection.options.build_options(target.identifier)
    default = selection.options.defaults.build_options(None)
    # Those of environment-pass can be secrets, so they stay out of the options, which reports show.
    passed, stated = {}, []
    for each in asked.environment.assignments:
        if isinstance(each, EnvironmentAssignmentRaw):
            passed[each.name] = each.value
        else:
            stated.append(repr(each))
    table: dict[str, Any] = {
        "before-all": asked.before_all,
        "before-build": asked.before_build,
        "environment": stated,
        "config-settings": asked.config_settings,
    }
    if asked.repair_command != default.repair_command:
        table["repair-wheel-command"] = asked.repair_command
    image, usual_image = ((each.manylinux_images or {})[target.arch] for each in (asked, default))
    if image != usual_image:
        table[target.image_key] = image
    if asked.test_selector(target.identifier):
        table |= _test_settings(asked)
    else:
        given = {"test-command": "", **given}
    project = read_project(selection.root, given, settings.recipes, cibuildwheel=table)
    configuration = replace(project.configuration(target), may_find_tests_on_host=True)
    options = configuration.options
    return Job(
        Path(got.archive),
        configuration,
        target,
        choose_levels(options, target.arch, runnable_levels(settings)),
        project_name=project.name,
        ignored={
            f"[tool.allwheel] {key}": "cibuildwheel's settings choose a release's wheels"
            for key in ("python", "archs")
            if getattr(options, key)
        },
        findings=_not_followed(asked, default),
        origin=got.origin,
        variables=passed,
        is_release=True,
    )


def _test_settings(asked: BuildOptions) -> dict[str, Any]:
    exports = "".join(f"export {each}; " for each in asked.test_environment.assignments)
    return {
        "before-test": asked.before_test and exports + asked.before_test,
        "test-command": asked.test_command and exports + asked.test_command,
        "test-requires": asked.test_requires,
        "test-extras": asked.test_extras.strip("[]"),
        "test-sources": asked.test_sources,
    }


def _not_followed(asked: BuildOptions, default: BuildOptions) -> tuple[Finding, ...]:
    """The settings for Linux that could change a wheel, and that our build has no place for."""
    usual_versions = (default.dependency_constraints, DependencyConstraints.latest())
    is_set = {
        "repair-wheel-command": asked.repair_command != default.repair_command,
        "audit-command": asked.audit_command not in ([], default.audit_command),
        "dependency-versions": asked.dependency_constraints not in usual_versions,
        "build-frontend": asked.build_frontend.args,
        "container-engine": asked.container_engine.create_args,
    }
    return tuple(
        Finding("setting-not-followed", key, f"cibuildwheel's {key} was not followed as it is set.")
        for key in is_set
        if is_set[key]
    )
