"""Checks what a worker sends back before any of it counts."""

import re
import zipfile
import zlib
from pathlib import Path

from packaging.metadata import parse_email
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name, parse_wheel_filename
from packaging.version import Version

from allwheel._client.resources import Failure
from allwheel._client.worker_protocol import StoredFile, Success
from allwheel._model.report import Report
from allwheel_service import jobs, names
from allwheel_service.errors import ApiError
from allwheel_service.farm import Farm
from allwheel_service.models import JobRow, WheelRow

_LARGEST_TEXT = 16 * 2**20


def take_success(farm: Farm, job_id: int, lease: str, success: Success) -> None:
    with farm.store.receiving() as metadata:
        with farm.database.reading() as session:
            job = jobs.held_job(session, job_id, lease)
            try:
                wheel, text = _examine(farm, job, success)
                problem = ""
            except (ValueError, FileNotFoundError, NotImplementedError, zipfile.BadZipFile, zlib.error) as error:
                wheel, text, problem = None, b"", str(error)
            build = job.build
        try:
            if wheel:
                names.check_result(farm, build, wheel.project)
        except ApiError as error:
            wheel, problem = None, str(error)
        metadata.write(text)
        metadata.finish()
        with farm.changing() as session:
            job = jobs.held_job(session, job_id, lease)
            if wheel:
                problem = _disagreement(job, wheel)
                wheel.metadata_sha256 = metadata.sha256
                farm.store.keep(session, metadata)
            if problem:
                jobs.fail(session, job, Failure(cause=f"The result was refused: {problem}", stage="publish"))
            else:
                jobs.succeed(session, job, success.report, wheel)


def _examine(farm: Farm, job: JobRow, success: Success) -> tuple[WheelRow | None, bytes]:
    """The wheel that the job adds, if any, and its METADATA. Raises ValueError for a result that is not the job's."""
    report_path = farm.store.path(success.report)
    if report_path.stat().st_size > _LARGEST_TEXT:
        raise ValueError("its report is too large.")
    report = Report.model_validate_json(report_path.read_bytes())
    if job.tested_wheel:
        tested = next(wheel for wheel in job.build.wheels if wheel.filename == job.tested_wheel)
        if report.wheel.sha256 != tested.sha256:
            raise ValueError("its report is about another wheel than the one to test.")
        return None, b""
    if not success.wheel or report.wheel.sha256 != success.wheel.sha256:
        raise ValueError("its report is about another wheel than the one that was sent.")
    wheel, metadata = _examine_wheel(farm.store.path(success.wheel.sha256), success.wheel, job)
    wheel.report_sha256 = success.report
    if success.symbols:
        farm.store.path(success.symbols.sha256).stat()
        wheel.symbols_filename = _symbols_name(wheel.filename, success.symbols.filename)
        wheel.symbols_sha256 = success.symbols.sha256
    return wheel, metadata


def _symbols_name(wheel: str, sent: str) -> str:
    # The name starts with the wheel's, so that no job can take a name that belongs to another.
    if not sent.startswith(f"{wheel}.symbols.") or sent.endswith((".whl", ".metadata", ".json")):
        raise ValueError(f"the debug symbols, {sent}, are not named after the wheel.")
    return sent


def _examine_wheel(path: Path, sent: StoredFile, job: JobRow) -> tuple[WheelRow, bytes]:
    name, version, build_tag, tags = parse_wheel_filename(sent.filename)
    if build_tag != (job.build_id, ""):
        raise ValueError(f"{sent.filename} lacks the build tag {job.build_id}.")
    if not all(tag.platform.endswith(f"_{job.arch}") for tag in tags):
        raise ValueError(f"{sent.filename} is not for {job.arch}.")
    metadata = read_metadata(path, sent.filename)
    fields, _ = parse_email(metadata)
    wheel = WheelRow(
        filename=sent.filename,
        project=name,
        version=str(version),
        requires_python=str(SpecifierSet(fields.get("requires_python", ""))) or None,
        size=path.stat().st_size,
        sha256=sent.sha256,
    )
    return wheel, metadata


def read_metadata(path: Path, filename: str) -> bytes:
    """Raises ValueError unless it agrees with the wheel's name."""
    with zipfile.ZipFile(path) as wheel:
        found = [member for member in wheel.infolist() if re.fullmatch(r"[^/]+\.dist-info/METADATA", member.filename)]
        if len(found) != 1 or found[0].file_size > _LARGEST_TEXT:
            raise ValueError("the wheel must have exactly one METADATA, of at most 16 MB.")
        metadata = wheel.read(found[0])
    name, version, *_ = parse_wheel_filename(filename)
    fields, _ = parse_email(metadata)
    if canonicalize_name(fields.get("name", "")) != name or Version(fields.get("version", "")) != version:
        raise ValueError(f"the METADATA in {filename} names another project or version.")
    return metadata


def _disagreement(job: JobRow, wheel: WheelRow) -> str:
    build = job.build
    if build.project and build.project != wheel.project:
        return f"the wheel is of {wheel.project}, but the project is {build.project}."
    if build.version and Version(build.version) != Version(wheel.version):
        return f"the wheel's version is {wheel.version}, but the project's is {build.version}."
    return ""
