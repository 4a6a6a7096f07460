"""Turns an uploaded source and its options into a build and its jobs."""

import hashlib
import json
import tempfile
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from allwheel._api.builds import UNFINISHED, UploadTerms
from allwheel._errors import InputError
from allwheel._model.options import Configuration, Options, check_given
from allwheel._model.report import is_built_as_pinned
from allwheel._model.target import DEFAULT_IMAGE, Target
from allwheel._source.archive.unpacking import unpack
from allwheel._source.config.setup_script import likely_name
from allwheel._source.packing.folder import folder_in_source
from allwheel._source.packing.workloads import workload_name
from allwheel._source.project import read_project
from allwheel._source.selection import choose_pythons
from allwheel_service import names
from allwheel_service.auth.tokens import Caller
from allwheel_service.builds import groups
from allwheel_service.builds.inputs import (
    Input,
    Inputs,
    bad_reference,
    check_reference,
    check_workload,
)
from allwheel_service.builds.outdated import is_outdated
from allwheel_service.builds.reports import stored_report
from allwheel_service.db.models import BuildRow, JobRow
from allwheel_service.errors import ApiError
from allwheel_service.farm import Farm
from allwheel_service.scheduling import jobs
from allwheel_service.scheduling.fleet import Fleet
from allwheel_service.settings import ServiceSettings

_EARLIER_BUILDS_ASKED = 20


@dataclass(frozen=True)
class _Upload:
    project: str | None
    likely_project: str | None
    version: str | None
    given: dict[str, Any]
    rebuild: bool
    jobs: dict[Target, Configuration]
    """For each architecture, the oldest Python first."""
    inputs: Inputs

    @cached_property
    def references(self) -> dict[Target, Input]:
        return {target: each for target in self.jobs if (each := self.inputs.reference_for(target))}

    @cached_property
    def bases(self) -> dict[Target, Input]:
        """The references whose files go into our wheels."""
        return {
            target: each
            for target, each in self.references.items()
            if not self.jobs[target].options.from_source
        }

    def with_pins(self, pins: list[str]) -> "_Upload":
        pinned = {
            key: replace(job, options=replace(job.options, pins=tuple(pins)))
            for key, job in self.jobs.items()
        }
        return replace(self, jobs=pinned)

    @cached_property
    def fingerprint(self) -> str:
        # Only what is set counts, so that a release with a new option or file finds the older builds.
        wanted, references = [], self.references
        for target, configuration in self.jobs.items():
            options = replace(configuration.options, python=(), archs=(), rebuild=False)
            files = [each.sha256 for each in (references.get(target), self.inputs.workload) if each]
            # A wheel from before the published one was the lowest level does not stand in for one that has it.
            files += ["base"] if target in self.bases else []
            # Where a command came from changes only what its failure says.
            values = replace(configuration, options=options, inherited_commands=()).set_values()
            wanted.append([target.arch, target.python, values, *files])
        return hashlib.sha256(
            json.dumps([self.inputs.source.sha256, wanted], sort_keys=True).encode()
        ).hexdigest()


def terms(farm: Farm) -> UploadTerms:
    settings = farm.settings
    with farm.database.reading() as session:
        archs = Fleet(session, settings.lease_seconds).archs_for(Options())
    return UploadTerms(
        pythons=list(settings.pythons),
        archs=archs,
        image=settings.image,
        max_unpacked_bytes=settings.max_unpacked_bytes,
        max_unpacked_files=settings.max_unpacked_files,
    )


def check_room(session: Session, settings: ServiceSettings, caller: Caller) -> None:
    queued = select(func.count()).where(
        BuildRow.state == "queued", BuildRow.token_id == caller.token_id
    )
    if (session.scalar(queued) or 0) >= settings.max_queued_builds:
        message = (
            f"This token already has {settings.max_queued_builds} queued builds. "
            "Wait for some, cancel some, or ask the operator to raise ALLWHEEL_MAX_QUEUED_BUILDS."
        )
        raise ApiError(429, "too_many_builds", message)


def accept(
    farm: Farm,
    caller: Caller,
    inputs: Inputs,
    given: Mapping[str, object],
    *,
    retry_of: int | None = None,
    spare_references: bool = False,
) -> int:
    """The one way to start a build. Returns its number, or that of the same one from before.

    With `spare_references`, one that no job takes is no error.
    """
    options = check_given(given)
    if inputs.workload:
        # With the option set, a worker that knows of no workload refuses the job.
        options["workload"] = workload_name(inputs.workload.filename)
    for file in inputs.files():
        if not file.is_still_there(farm.store):
            raise ApiError(
                410,
                "expired",
                f"The build's file {file.filename} has expired or is lost. Submit it again.",
            )
    upload = _read_upload(farm, caller, inputs, options)
    names.check_upload(farm, caller, upload.project, inputs.source.sha256)
    for base in upload.bases.values():
        names.check_upload(farm, caller, upload.project, base.sha256, "reference")
    if retry_of and inputs.references:
        _check_added_targets(farm, upload, retry_of)
    spare = [each for each in inputs.references if each not in upload.references.values()]
    if spare and not spare_references:
        targets = ", ".join(each.identifier for each in upload.jobs)
        raise bad_reference(
            spare[0], f"pip would not choose it for any of this build's jobs ({targets})."
        )
    repinned = None if retry_of else _same_but_for_other_pins(farm, upload)
    with farm.database.reading() as session:
        same = None if retry_of else _same_build(session, upload)
        results = same.result_files if same else []
        if not (same or repinned):
            _check_levels(Fleet(session, farm.settings.lease_seconds), upload)
    for file in inputs.files():
        if file not in spare:
            file.keep(farm.store)
    if repinned:
        return repinned
    lost = same.id if same and not all(map(farm.store.has, results)) else None
    with farm.changing() as session:
        build = _same_retry(session, upload, retry_of) if retry_of else _same_build(session, upload)
        if (
            not build
            or build.id == lost
            or is_outdated(build, Fleet(session, farm.settings.lease_seconds))
        ):
            build = _add_build(session, farm.settings, caller, upload, retry_of)
        return build.id


def retry(
    farm: Farm, caller: Caller, earlier: BuildRow, given: Mapping[str, object] | None = None
) -> int:
    """Reads the earlier build's files afresh, since the workers and the operator's settings may have changed.

    `given` replaces its options. Its workload goes along only while that option stays as it was.
    """
    caller.check_project(earlier.known_project)
    if (earlier.workload_sha256 or earlier.options.get("environment")) and not caller.may_change(
        earlier.project
    ):
        message = (
            "The build has a private workload or environment, and its name is only a guess. Submit"
            " it afresh."
        )
        raise ApiError(403, "forbidden", message)
    if earlier.state in UNFINISHED:
        raise ApiError(
            409,
            "unfinished",
            f"Build {earlier.id} is still {earlier.state}. Cancel it first, or wait.",
        )
    with farm.database.reading() as session:
        inputs = Inputs.of(session.get_one(BuildRow, earlier.id))
    given = earlier.options if given is None else given
    if given.get("workload") != earlier.options.get("workload"):
        inputs = replace(inputs, workload=None)
    return accept(farm, caller, inputs, given, retry_of=earlier.id, spare_references=True)


def _check_added_targets(farm: Farm, upload: _Upload, retry_of: int) -> None:
    """A retry fetches nothing, so a new Python or architecture would be built without its published wheel."""
    with farm.database.reading() as session:
        earlier = {Target(job.python, job.arch) for job in session.get_one(BuildRow, retry_of).jobs}
    if added := [
        each.identifier
        for each in upload.jobs
        if each not in earlier and each not in upload.references
    ]:
        raise InputError(
            f"Build {retry_of} has no published wheel for {', '.join(added)}, and a retry fetches"
            " none. Submit the package again with these options."
        )


def _read_upload(farm: Farm, caller: Caller, inputs: Inputs, given: dict[str, Any]) -> _Upload:
    settings = farm.settings
    with (
        inputs.source.at_hand(farm.store) as archive,
        tempfile.TemporaryDirectory(dir=farm.store.scratch) as folder,
    ):
        root = unpack(archive, Path(folder), settings.source_limits, given.get("package-dir", ""))
        project = read_project(root, given, settings.recipes)
        likely = (
            project.name
            or _name_from_before(farm, inputs, given)
            or likely_name(root / project.package_dir)
        )
        # A limited token may build on a likely name, and the wheel is then held to it.
        name = likely if caller.projects else project.name
        caller.check_project(name)
        common = project.common_options
        with farm.database.reading() as session:
            archs = Fleet(session, settings.lease_seconds).archs_for(common)
        pythons = choose_pythons(project, common, settings.pythons)
        targets = [Target(python, arch) for arch in archs for python in pythons]
        per_job = {
            each: _with_image(project.configuration(each), each.arch, settings) for each in targets
        }
        if common.workload and not inputs.workload:
            folder_in_source(root, common.workload)
    if inputs.workload:
        check_workload(inputs.workload, farm.store, settings.source_limits)
    for reference in inputs.references:
        with reference.at_hand(farm.store) as path:
            check_reference(reference, path, settings.source_limits, project.name, project.version)
    return _Upload(name, likely, project.version, given, common.rebuild, per_job, inputs)


def _name_from_before(farm: Farm, inputs: Inputs, given: dict[str, Any]) -> str | None:
    """What the same source turned out to be. A name that an uploader chose says nothing about another's upload."""
    named = select(BuildRow).where(
        BuildRow.source_sha256 == inputs.source.sha256, BuildRow.project.is_not(None)
    )
    with farm.database.reading() as session:
        for build in session.scalars(
            named.order_by(BuildRow.id.desc()).limit(_EARLIER_BUILDS_ASKED)
        ).all():
            if not build.options.get("name") and build.options.get("package-dir") == given.get(
                "package-dir"
            ):
                return build.project
    return None


def _with_image(
    configuration: Configuration, arch: str, settings: ServiceSettings
) -> Configuration:
    """An upload may pick only among the operator's images. Without any, the worker's default applies."""
    options = configuration.options
    listed = [
        image.replace("{arch}", arch)
        for image in (settings.image or DEFAULT_IMAGE, *settings.allowed_images)
    ]
    if options.image and options.image.replace("{arch}", arch) not in listed:
        raise InputError(
            f"This farm does not build in the image {options.image!r}. Choose from"
            f" {', '.join(listed)}, or ask the operator to add it to ALLWHEEL_ALLOWED_IMAGES."
        )
    configured = (
        configuration.cibuildwheel_image if configuration.cibuildwheel_image in listed else ""
    )
    options = replace(options, image=options.image or configured or settings.image)
    return replace(configuration, options=options, cibuildwheel_image="")


def _same_build(session: Session, upload: _Upload) -> BuildRow | None:
    if upload.rebuild:
        return None
    same = (
        select(BuildRow)
        .where(BuildRow.fingerprint == upload.fingerprint)
        .order_by(BuildRow.id.desc())
    )
    return next(
        (
            build
            for build in session.scalars(same).all()
            if build.state not in ("failed", "cancelled")
        ),
        None,
    )


def _same_but_for_other_pins(farm: Farm, upload: _Upload) -> int | None:
    """A finished build that installed none of the packages whose pins have moved since."""
    pins = upload.given.get("pins")
    if not pins or upload.rebuild:
        return None
    built = select(BuildRow).where(
        BuildRow.source_sha256 == upload.inputs.source.sha256, BuildRow.state == "succeeded"
    )
    with farm.database.reading() as session:
        fleet = Fleet(session, farm.settings.lease_seconds)
        candidates = [
            (build.id, build.result_files, [job.report_sha256 for job in build.jobs])
            for build in session.scalars(
                built.order_by(BuildRow.id.desc()).limit(_EARLIER_BUILDS_ASKED)
            ).all()
            if upload.with_pins(build.options.get("pins", [])).fingerprint == build.fingerprint
            and not is_outdated(build, fleet)
        ]
    for build_id, files, report_hashes in candidates:
        reports = (stored_report(farm, sha256) for sha256 in report_hashes)
        if all(report and is_built_as_pinned(report, pins) for report in reports) and all(
            map(farm.store.has, files)
        ):
            return build_id
    return None


def _check_levels(fleet: Fleet, upload: _Upload) -> None:
    """Ahead of `_add_build`, so that a refused upload leaves nothing in the store."""
    if fleet.runnable_levels:
        for target, configuration in upload.jobs.items():
            fleet.choose_levels(configuration.options, target.arch)


def _same_retry(session: Session, upload: _Upload, retry_of: int) -> BuildRow | None:
    """One that is under way, as after a double click."""
    same = select(BuildRow).where(
        BuildRow.fingerprint == upload.fingerprint, BuildRow.retry_of == retry_of
    )
    under_way = session.scalars(same.where(BuildRow.state.in_(UNFINISHED))).all()
    # The fingerprint leaves out `rebuild`.
    return next((build for build in under_way if build.options == upload.given), None)


def _add_build(
    session: Session,
    settings: ServiceSettings,
    caller: Caller,
    upload: _Upload,
    retry_of: int | None,
) -> BuildRow:
    check_room(session, settings, caller)
    fleet = Fleet(session, settings.lease_seconds)
    source, workload, references = upload.inputs.source, upload.inputs.workload, upload.references
    build = BuildRow(
        state="queued",
        project=upload.project,
        likely_project=upload.likely_project,
        version=upload.version,
        source_filename=source.filename,
        source_sha256=source.sha256,
        workload_filename=workload.filename if workload else None,
        workload_sha256=workload.sha256 if workload else None,
        needs_isolation=upload.inputs.needs_isolation or bool(references) or caller.needs_isolation,
        retry_of=retry_of,
        options=upload.given,
        fingerprint=upload.fingerprint,
        token_id=caller.token_id,
        created_at=time.time(),
    )
    for target, configuration in upload.jobs.items():
        job = JobRow(
            state="queued",
            python=target.python,
            arch=target.arch,
            options=configuration.to_json(),
            share=upload.project or f"token {caller.token_id}",
            held_back=any(earlier.arch == target.arch for earlier in build.jobs),
        )
        if reference := references.get(target):
            job.reference_filename, job.reference_sha256 = reference.filename, reference.sha256
        if fleet.kinds:
            jobs.set_levels(job, fleet.choose_levels(configuration.options, target.arch))
        build.jobs.append(job)
    session.add(build)
    session.flush()
    if retry_of:
        groups.take_place(session, build, session.get_one(BuildRow, retry_of))
    return build
