"""Accepts an upload: plans its build, and stores that unless the same build exists."""

import hashlib
import json
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from sqlalchemy import ColumnElement, func, select
from sqlalchemy.orm import Session

from allwheel._api.builds import UNFINISHED, UploadTerms
from allwheel._errors import InputError
from allwheel._model.options import Configuration, check_given
from allwheel._model.report import is_built_as_pinned
from allwheel._model.target import DEFAULT_IMAGE, Target
from allwheel._source.config.setup_script import likely_name
from allwheel._source.packing.folder import folder_in_source
from allwheel._source.packing.workloads import workload_name
from allwheel._source.planner import plan_build
from allwheel_service import names
from allwheel_service.auth.tokens import UNKNOWN_TOKEN, Caller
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
from allwheel_service.db.models import BuildRow, JobRow, TokenRow
from allwheel_service.db.rows import build_row
from allwheel_service.errors import ApiError
from allwheel_service.farm import Farm
from allwheel_service.scheduling import jobs
from allwheel_service.scheduling.fleet import Fleet
from allwheel_service.settings import ServiceSettings

_EARLIER_BUILDS_ASKED = 20


@dataclass(frozen=True)
class _Upload:
    """A planned build that is not stored yet."""

    project: str | None
    likely_project: str | None
    version: str | None
    given: dict[str, Any]
    rebuild: bool
    jobs: dict[Target, Configuration]
    """For each architecture, the oldest Python first."""
    inputs: Inputs
    retry_of: int | None

    @cached_property
    def references(self) -> dict[Target, Input]:
        """The published wheel of each job that has one."""
        return {target: each for target in self.jobs if (each := self.inputs.reference_for(target))}

    @cached_property
    def bases(self) -> dict[Target, Input]:
        """The references whose files go into our wheels."""
        return {
            target: each
            for target, each in self.references.items()
            if not self.jobs[target].options.from_source
        }

    def fits_origin_of(self, build: BuildRow) -> bool:
        """A proved origin is never given up for an earlier build with another."""
        origin = self.inputs.origin
        return not (origin and origin.proved_by) or build.origin == origin.model_dump()

    @cached_property
    def fingerprint(self) -> str:
        """The same for two uploads that would give the same wheels."""
        return self.fingerprint_with()

    def fingerprint_with(self, **changed_options: Any) -> str:
        wanted = []
        for target, configuration in self.jobs.items():
            options = replace(
                configuration.options, python=(), archs=(), rebuild=False, **changed_options
            )
            # Only what is set counts, so that a release with a new option finds the older builds.
            # Where a command came from changes only what its failure says.
            values = replace(configuration, options=options, inherited_commands=()).set_values()
            inputs = (self.references.get(target), self.inputs.workload)
            files = [each.sha256 for each in inputs if each]
            # A wheel that was only compared with the published one is not one that is built on it.
            files += ["base"] if target in self.bases else []
            wanted.append([target.arch, target.python, values, *files])
        return hashlib.sha256(
            json.dumps([self.inputs.source.sha256, wanted], sort_keys=True).encode()
        ).hexdigest()


def terms(farm: Farm) -> UploadTerms:
    """What the farm builds for by default, as of now."""
    settings = farm.settings
    with farm.database.reading() as session:
        archs = Fleet(session, settings.lease_seconds).default_archs
    return UploadTerms(
        pythons=list(settings.pythons),
        archs=archs,
        image=settings.image,
        max_unpacked_bytes=settings.max_unpacked_bytes,
        max_unpacked_files=settings.max_unpacked_files,
    )


def check_room(session: Session, settings: ServiceSettings, caller: Caller) -> None:
    """Refuses a token whose queue is full, or that was revoked while its request was under way."""
    if session.get_one(TokenRow, caller.token_id).revoked_at:
        raise ApiError(401, "bad_token", UNKNOWN_TOKEN)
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
    """Starts a build. Returns its number, or that of the same build from before.

    With `spare_references`, a reference that no job takes is no error.
    """
    options = check_given(given)
    if inputs.workload:
        # With the option set, a worker that knows of no workload refuses the job.
        options["workload"] = workload_name(inputs.workload.filename)
    upload = _read_upload(farm, caller, inputs, options, retry_of)
    names.check_upload(farm, caller, upload.project, inputs.source.sha256, "source", upload.version)
    for base in upload.bases.values():
        names.check_upload(farm, caller, upload.project, base.sha256, "reference", upload.version)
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
        same = _same_build(session, upload)
        results = same.result_files if same else []
        fleet = Fleet(session, farm.settings.lease_seconds)
        if fleet.kinds and not (same or repinned):
            # `_add_build` would refuse too, but by then the files are in the store.
            for target, configuration in upload.jobs.items():
                fleet.choose_levels(configuration.options, target.arch)
    if caller.has_left():
        raise InputError("The request was cancelled, so no build was started.")
    for file in inputs.files():
        if file not in spare:
            file.keep(farm.store)
    if repinned:
        return repinned
    lost = same.id if same and not all(map(farm.store.has, results)) else None
    with farm.changing() as session:
        build = _same_build(session, upload)
        fleet = Fleet(session, farm.settings.lease_seconds)
        if not build or build.id == lost or is_outdated(build, fleet):
            check_room(session, farm.settings, caller)
            build = _add_build(session, fleet, caller, upload)
        return build.id


def with_changes(options: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """The options after `changes`, in which None takes one out."""
    return {key: value for key, value in {**options, **changes}.items() if value is not None}


def retry(
    farm: Farm,
    caller: Caller,
    build_id: str,
    changes: Mapping[str, Any],
    corrected: Inputs | None = None,
) -> int:
    """Plans an earlier build afresh, as the workers and the operator's settings may have changed.

    Its workload goes along only while that option stays as it was. The files in `corrected`
    replace those of their kind.
    """
    with farm.database.reading() as session:
        earlier = build_row(session, build_id)
        inputs = Inputs.of(earlier)
    caller.check_project(earlier.known_project)
    is_private = earlier.workload_sha256 or earlier.options.get("environment")
    if is_private and not caller.may_change(earlier.project):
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
    given = with_changes(earlier.options, changes)
    if given.get("workload") != earlier.options.get("workload"):
        inputs = replace(inputs, workload=None)
    if corrected:
        inputs = replace(inputs, origin=None)
        inputs = replace(inputs, **{kind: new for kind, new in vars(corrected).items() if new})
    if inputs.origin and (corrected or given != earlier.options):
        # The CI job did not send all of this.
        inputs = replace(inputs, origin=inputs.origin.as_stated())
    return accept(farm, caller, inputs, given, retry_of=earlier.id, spare_references=True)


def _check_added_targets(farm: Farm, upload: _Upload, retry_of: int) -> None:
    """Refuses a new target without its published wheel, since a retry fetches nothing."""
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


def _read_upload(
    farm: Farm, caller: Caller, inputs: Inputs, given: dict[str, Any], retry_of: int | None
) -> _Upload:
    """Plans the build, and checks its files."""
    for file in inputs.files():
        if not file.is_still_there(farm.store):
            message = f"The build's file {file.filename} has expired or is lost. Submit it again."
            raise ApiError(410, "expired", message)
    settings = farm.settings
    capabilities = replace(terms(farm).capabilities, recipes=settings.recipes)
    with (
        inputs.source.at_hand(farm.store) as archive,
        plan_build(archive, given, capabilities, farm.store.scratch) as plan,
    ):
        project, common = plan.project, plan.project.common_options
        likely = (
            project.name
            or _name_from_before(farm, inputs, given)
            or likely_name(project.root / project.package_dir)
        )
        # A limited token may build on a likely name, and the wheel is then held to it.
        name = likely if caller.projects else project.name
        caller.check_project(name)
        if common.workload and not inputs.workload:
            folder_in_source(project.root, common.workload)
    # In one order however the options list them, so that the fingerprint is the same.
    targets = sorted(plan.jobs, key=lambda target: target.arch)
    per_job = {each: _with_image(plan.jobs[each], each.arch, settings) for each in targets}
    if inputs.workload:
        check_workload(inputs.workload, farm.store, settings.source_limits)
    for reference in inputs.references:
        with reference.at_hand(farm.store) as path:
            check_reference(reference, path, settings.source_limits, project.name, project.version)
    return _Upload(name, likely, project.version, given, common.rebuild, per_job, inputs, retry_of)


def _recent_builds(
    session: Session, inputs: Inputs, condition: ColumnElement[bool]
) -> Sequence[BuildRow]:
    """The latest few builds of the same source, newest first."""
    builds = select(BuildRow).where(BuildRow.source_sha256 == inputs.source.sha256, condition)
    return session.scalars(builds.order_by(BuildRow.id.desc()).limit(_EARLIER_BUILDS_ASKED)).all()


def _name_from_before(farm: Farm, inputs: Inputs, given: dict[str, Any]) -> str | None:
    """The project that the same source turned out to be."""
    with farm.database.reading() as session:
        for build in _recent_builds(session, inputs, BuildRow.project.is_not(None)):
            is_same_package = build.options.get("package-dir") == given.get("package-dir")
            # A name that an uploader chose says nothing about another's upload.
            if is_same_package and not build.options.get("name"):
                return build.project
    return None


def _with_image(
    configuration: Configuration, arch: str, settings: ServiceSettings
) -> Configuration:
    """Holds a job to the operator's images. If none is named, the worker's default applies."""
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
    """The newest build that makes this upload needless."""
    same = select(BuildRow).where(BuildRow.fingerprint == upload.fingerprint)
    for build in session.scalars(same.order_by(BuildRow.id.desc())).all():
        if not upload.fits_origin_of(build):
            continue
        if upload.retry_of:
            # As after a double click. The options count, since the fingerprint omits `rebuild`.
            is_same_retry = (build.retry_of, build.options) == (upload.retry_of, upload.given)
            if is_same_retry and build.state in UNFINISHED:
                return build
        elif not upload.rebuild and build.state not in ("failed", "cancelled"):
            return build
    return None


def _same_but_for_other_pins(farm: Farm, upload: _Upload) -> int | None:
    """A finished build that installed none of the packages whose pins have moved since."""
    pins = upload.given.get("pins")
    if not pins or upload.rebuild:
        return None
    with farm.database.reading() as session:
        fleet = Fleet(session, farm.settings.lease_seconds)
        candidates = [
            (build.id, build.result_files, [job.report_sha256 for job in build.jobs])
            for build in _recent_builds(session, upload.inputs, BuildRow.state == "succeeded")
            if upload.fingerprint_with(pins=build.options.get("pins", ())) == build.fingerprint
            and upload.fits_origin_of(build)
            and not is_outdated(build, fleet)
        ]
    for build_id, files, report_hashes in candidates:
        reports = (stored_report(farm, sha256) for sha256 in report_hashes)
        is_as_pinned = all(report and is_built_as_pinned(report, pins) for report in reports)
        if is_as_pinned and all(map(farm.store.has, files)):
            return build_id
    return None


def _add_build(session: Session, fleet: Fleet, caller: Caller, upload: _Upload) -> BuildRow:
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
        retry_of=upload.retry_of,
        options=upload.given,
        fingerprint=upload.fingerprint,
        token_id=caller.token_id,
        origin=upload.inputs.origin.model_dump() if upload.inputs.origin else None,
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
    if upload.retry_of:
        groups.take_place(session, build, session.get_one(BuildRow, upload.retry_of))
    return build
