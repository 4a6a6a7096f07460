"""Checks what a worker sends back before any of it counts."""

import json
import os
import re
import zipfile
import zlib
from pathlib import Path
from typing import IO, Any

from packaging.metadata import parse_email
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name, parse_wheel_filename
from packaging.version import Version

from allwheel._api.builds import Failure
from allwheel._api.workers import StoredFile, Success
from allwheel._model.report import Report
from allwheel._model.verdict import verdict_of_report
from allwheel_service import names
from allwheel_service.builds.provenance import store_provenance
from allwheel_service.db.models import ExpiryRow, JobRow, WheelRow
from allwheel_service.errors import ApiError
from allwheel_service.farm import Farm
from allwheel_service.scheduling import jobs
from allwheel_service.store import LostFileError, Store
from allwheel_service.store.files import LARGEST_TEXT


def take_success(farm: Farm, job_id: int, lease: str, success: Success) -> None:
    """Checks a job's result and records it, or fails the job.

    While the store is away, nothing changes, and the worker sends its outcome again.
    """
    with farm.database.reading() as session:
        job = jobs.held_job(session, job_id, lease)
        earlier_files = job.build.result_files
    wheel, problem = None, ""
    try:
        _check_files(farm, success, earlier_files)
        report = _read_report(farm.store, success.report)
        if report.origin or job.build.origin:
            stored = _report_with_origin(farm.store, success.report, job.build.origin)
            success = success.model_copy(update={"report": stored})
        wheel = _examine(farm, job, success, report)
    except LostFileError as error:
        with farm.changing() as session:
            reason = f"A result of the job is {error.state} in the farm's store."
            jobs.lose(session, farm.settings, jobs.held_job(session, job_id, lease), reason)
        return
    except (ValueError, NotImplementedError, zipfile.BadZipFile, zlib.error) as error:
        problem = str(error) or "it is damaged."
    try:
        if wheel:
            names.check_result(farm, job.build, wheel)
    except ApiError as error:
        problem = str(error)
    if wheel and not problem:
        wheel.provenance_sha256 = store_provenance(farm, job, wheel, report)
    with farm.changing() as session:
        job = jobs.held_job(session, job_id, lease)
        if problem := problem or (_disagreement(job, wheel) if wheel else ""):
            jobs.fail(
                session, job, Failure(cause=f"The result was refused: {problem}", stage="publish")
            )
        else:
            jobs.succeed(session, job, success.report, verdict_of_report(report), wheel)


def _check_files(farm: Farm, success: Success, earlier_files: list[str]) -> None:
    """Raises ValueError if the build could not be published whole, however often the job ran."""
    named = [success.report, *(each.sha256 for each in (success.wheel, success.symbols) if each)]
    # A file that never arrived is the worker's fault, and one that the store lost is not.
    with farm.database.reading() as session:
        unknown = [sha256 for sha256 in named if not session.get(ExpiryRow, sha256)]
    if not all(map(farm.store.has, unknown)):
        raise ValueError("it names a file that was not sent.")
    if not all(map(farm.store.has, earlier_files)):
        raise ValueError(
            "a file of an earlier job is lost or damaged in the farm's store. Retry the build."
        )


def _read_report(store: Store, sha256: str) -> Report:
    if store.whole(sha256).size > LARGEST_TEXT:
        raise ValueError("its report is too large.")
    return Report.model_validate_json(b"".join(store.chunks(sha256)))


def _report_with_origin(store: Store, sha256: str, origin: dict[str, Any] | None) -> str:
    """Stores a report again with its build's origin, which is not for a worker to say."""
    text = json.dumps(json.loads(store.read(sha256)) | {"origin": origin}, indent=2)
    with store.receiving([f"{text}\n".encode()]) as report:
        store.keep(report)
    return report.sha256


def _examine(farm: Farm, job: JobRow, success: Success, report: Report) -> WheelRow | None:
    """The wheel that the job adds, if any. Raises ValueError for a result that is not the job's."""
    if tested := job.wheel_to_test:
        if report.wheel.sha256 != tested.sha256:
            raise ValueError("its report is about another wheel than the one to test.")
        return None
    if not success.wheel or report.wheel.sha256 != success.wheel.sha256:
        raise ValueError("its report is about another wheel than the one that was sent.")
    wheel = _examine_wheel(farm.store, success.wheel, job)
    wheel.report_sha256 = success.report
    if report.published and not job.options.get("from-source"):
        wheel.base_sha256 = job.reference_sha256
    if success.symbols:
        farm.store.whole(success.symbols.sha256)
        wheel.symbols_filename = _symbols_name(wheel.filename, success.symbols.filename)
        wheel.symbols_sha256 = success.symbols.sha256
    return wheel


def _symbols_name(wheel: str, sent: str) -> str:
    # The name starts with the wheel's, so that no job can take a name that belongs to another.
    if not sent.startswith(f"{wheel}.symbols.") or sent.endswith(
        (".whl", ".metadata", ".json", ".jsonl")
    ):
        raise ValueError(f"the debug symbols, {sent}, are not named after the wheel.")
    return sent


def _examine_wheel(store: Store, sent: StoredFile, job: JobRow) -> WheelRow:
    """The row for a wheel that fits its job. Also stores its METADATA."""
    name, version, build_tag, tags = parse_wheel_filename(sent.filename)
    if "".join(map(str, build_tag)) != job.build_tag:
        raise ValueError(f"{sent.filename} lacks the build tag {job.build_tag}.")
    if not all(tag.platform.endswith(f"_{job.arch}") for tag in tags):
        raise ValueError(f"{sent.filename} is not for {job.arch}.")
    with store.open(sent.sha256) as file:
        text, size = read_metadata(file, sent.filename), file.seek(0, os.SEEK_END)
    with store.receiving([text]) as metadata:
        store.keep(metadata)
    fields, _ = parse_email(text)
    return WheelRow(
        filename=sent.filename,
        project=name,
        version=str(version),
        requires_python=str(SpecifierSet(fields.get("requires_python", ""))) or None,
        size=size,
        sha256=sent.sha256,
        metadata_sha256=metadata.sha256,
    )


def read_metadata(file: Path | IO[bytes], filename: str) -> bytes:
    """A wheel's METADATA. Raises ValueError unless it agrees with the wheel's name."""
    with zipfile.ZipFile(file) as wheel:
        found = [
            member
            for member in wheel.infolist()
            if re.fullmatch(r"[^/]+\.dist-info/METADATA", member.filename)
        ]
        if len(found) != 1 or found[0].file_size > LARGEST_TEXT:
            raise ValueError("the wheel must have exactly one METADATA, of at most 16 MB.")
        metadata = wheel.read(found[0])
    name, version, *_ = parse_wheel_filename(filename)
    fields, _ = parse_email(metadata)
    if (
        canonicalize_name(fields.get("name", "")) != name
        or Version(fields.get("version", "")) != version
    ):
        raise ValueError(f"the METADATA in {filename} names another project or version.")
    return metadata


def _disagreement(job: JobRow, wheel: WheelRow) -> str:
    """How the wheel contradicts its build's name or version. Empty if it does not."""
    build = job.build
    if build.project and build.project != wheel.project:
        return f"the wheel is of {wheel.project}, but the project is {build.project}."
    if build.version and Version(build.version) != Version(wheel.version):
        return f"the wheel's version is {wheel.version}, but the project's is {build.version}."
    return ""
