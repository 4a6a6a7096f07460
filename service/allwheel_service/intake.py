"""Turns an uploaded source and its options into a build and its jobs."""

import hashlib
import json
import re
import tempfile
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from allwheel._client.resources import UNFINISHED
from allwheel._errors import InputError
from allwheel._model.options import Configuration, Options, check_given
from allwheel._model.target import DEFAULT_IMAGE, Target
from allwheel._source.archives import unpack
from allwheel._source.project import read_project
from allwheel._source.selection import choose_pythons
from allwheel_service import jobs
from allwheel_service.errors import ApiError
from allwheel_service.farm import Farm
from allwheel_service.fleet import Fleet
from allwheel_service.models import BuildRow, JobRow
from allwheel_service.settings import ServiceSettings
from allwheel_service.tokens import Caller


@dataclass(frozen=True)
class _Upload:
    project: str | None
    version: str | None
    given: dict[str, Any]
    rebuild: bool
    jobs: dict[Target, Configuration]
    """For each architecture, the oldest Python first."""

    def fingerprint(self, source_sha256: str) -> str:
        # Only options that are set count, so that a release with a new option finds the older builds.
        unset = Configuration(Options()).to_json()
        wanted = []
        for target, configuration in self.jobs.items():
            options = replace(configuration.options, python=(), archs=(), rebuild=False)
            values = replace(configuration, options=options).to_json()
            wanted.append(
                [target.arch, target.python, {key: each for key, each in values.items() if each != unset[key]}]
            )
        return hashlib.sha256(json.dumps([source_sha256, wanted], sort_keys=True).encode()).hexdigest()


def check_room(session: Session, settings: ServiceSettings, caller: Caller) -> None:
    queued = select(func.count()).where(BuildRow.state == "queued", BuildRow.token_id == caller.token_id)
    if (session.scalar(queued) or 0) >= settings.max_queued_builds:
        message = (
            f"This token already has {settings.max_queued_builds} queued builds. "
            "Wait for some, cancel some, or ask the operator to raise ALLWHEEL_MAX_QUEUED_BUILDS."
        )
        raise ApiError(429, "too_many_builds", message)


def accept(
    farm: Farm, caller: Caller, source: IO[bytes], filename: str, given: Mapping[str, object], sha256: str = ""
) -> int:
    """Returns the number of the new build, or of the same one from before."""
    options = check_given(given)
    with farm.store.receiving() as incoming:
        while chunk := source.read(2**20):
            incoming.write(chunk)
        incoming.finish()
        if sha256 and sha256.lower() != incoming.sha256:
            raise InputError("The file does not have the SHA-256 that was sent with it. Upload it again.")
        upload = _read_upload(farm, caller, incoming.path, options)
        with farm.changing() as session:
            build = _same_build(session, upload, incoming.sha256)
            build = build or _add_build(session, farm.settings, caller, upload, _safe_name(filename), incoming.sha256)
            farm.store.keep(session, incoming)
            return build.id


def retry(farm: Farm, caller: Caller, earlier: BuildRow) -> int:
    """Reads the earlier build's upload afresh, since the workers and the operator's settings may have changed."""
    caller.check_project(earlier.project)
    if earlier.state in UNFINISHED:
        raise ApiError(409, "unfinished", f"Build {earlier.id} is still {earlier.state}. Cancel it first, or wait.")
    with farm.database.writing() as session:
        farm.store.renew(session, earlier.source_sha256)
    source = farm.store.path(earlier.source_sha256)
    if not source.exists():
        raise ApiError(410, "expired", f"The source of build {earlier.id} has expired. Submit it again.")
    upload = _read_upload(farm, caller, source, earlier.options)
    with farm.changing() as session:
        build = _add_build(session, farm.settings, caller, upload, earlier.source_filename, earlier.source_sha256)
        build.retry_of = earlier.id
        return build.id


def _safe_name(filename: str) -> str:
    last_part = re.split(r"[/\\]", filename)[-1]
    return "".join(filter(str.isprintable, last_part))[-200:] or "source"


def _read_upload(farm: Farm, caller: Caller, archive: Path, given: dict[str, Any]) -> _Upload:
    settings = farm.settings
    with tempfile.TemporaryDirectory(dir=farm.store.scratch) as folder:
        root = unpack(archive, Path(folder), settings.source_limits, given.get("package-dir", ""))
        project = read_project(root, given, settings.recipes)
        caller.check_project(project.name)
        common = project.common_options
        with farm.database.reading() as session:
            archs = Fleet(session, settings.lease_seconds).archs_for(common)
        pythons = choose_pythons(project, common, settings.pythons)
        targets = [Target(python, arch) for arch in archs for python in pythons]
        per_job = {each: _with_image(project.configuration(each), each.arch, settings) for each in targets}
    return _Upload(project.name, project.version, given, common.rebuild, per_job)


def _with_image(configuration: Configuration, arch: str, settings: ServiceSettings) -> Configuration:
    """An upload may pick only among the operator's images. Without any, the worker's default applies."""
    options = configuration.options
    listed = [image.replace("{arch}", arch) for image in (settings.image or DEFAULT_IMAGE, *settings.allowed_images)]
    if options.image and options.image.replace("{arch}", arch) not in listed:
        raise InputError(
            f"This farm does not build in the image {options.image!r}. Choose from {', '.join(listed)}, "
            "or ask the operator to add it to ALLWHEEL_ALLOWED_IMAGES."
        )
    configured = configuration.cibuildwheel_image if configuration.cibuildwheel_image in listed else ""
    options = replace(options, image=options.image or configured or settings.image)
    return replace(configuration, options=options, cibuildwheel_image="")


def _same_build(session: Session, upload: _Upload, source_sha256: str) -> BuildRow | None:
    if upload.rebuild:
        return None
    same = (
        select(BuildRow).where(BuildRow.fingerprint == upload.fingerprint(source_sha256)).order_by(BuildRow.id.desc())
    )
    return next((build for build in session.scalars(same).all() if build.state not in ("failed", "cancelled")), None)


def _add_build(
    session: Session, settings: ServiceSettings, caller: Caller, upload: _Upload, filename: str, source_sha256: str
) -> BuildRow:
    check_room(session, settings, caller)
    fleet = Fleet(session, settings.lease_seconds)
    build = BuildRow(
        state="queued",
        project=upload.project,
        version=upload.version,
        source_filename=filename,
        source_sha256=source_sha256,
        options=upload.given,
        fingerprint=upload.fingerprint(source_sha256),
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
        if fleet.workers:
            jobs.set_levels(job, fleet.choose_levels(configuration.options, target.arch))
        build.jobs.append(job)
    session.add(build)
    session.flush()
    return build
