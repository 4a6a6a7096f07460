"""The REST API's builds and wheels."""

import re
from datetime import datetime
from typing import Annotated, Any, Generic, Literal, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, field_validator

from allwheel._driver.protocol import KEEP_PUBLISHED
from allwheel._model.origin import Origin
from allwheel._model.settings import SourceLimits
from allwheel._source.planner import Capabilities

State = Literal["queued", "running", "succeeded", "failed", "cancelled"]
UNFINISHED = ("queued", "running")
Verdict = Literal["fit", "held"]
IndexState = Literal["offered", "upstream_yanked", "yanked", "held", "recalled", "unlisted"]

_Item = TypeVar("_Item")


def _one_line(text: str) -> str:
    return re.sub(r"[\x00-\x1f\x7f\ud800-\udfff]+", " ", text).strip()


_Label = Annotated[str, AfterValidator(lambda text: _one_line(text)[:200])]


class Resource(BaseModel):
    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)


class RequestBody(Resource):
    # A misspelt field is an error, so that no setting is dropped silently.
    model_config = ConfigDict(extra="forbid")


class Page(Resource, Generic[_Item]):
    items: list[_Item]
    next: str | None = None
    """Pass it as `after` to get the next page. Null on the last page."""


class Failure(Resource):
    """Why a job failed."""

    cause: str
    stage: str | None = None
    level: str | None = None
    log_tail: str = ""
    code: str | None = None
    """`keep_published`, `refused`, `no_extension` (nothing to compile), `needs_isolation` (no
    engine), or another."""


class StageStatus(Resource):
    """One stage of a job's latest attempt."""

    stage: str
    level: str | None = None
    """Null for a stage that all levels share."""
    state: Literal["running", "passed", "failed", "skipped", "stopped"]
    started_at: datetime
    seconds: float | None = None
    text: str = ""


class JobStatus(Resource):
    """The work for one architecture and one Python."""

    id: str
    python: str
    arch: str
    state: State
    levels: list[str]
    """The levels that it ships. Empty until the farm has a worker."""
    untested_levels: list[str]
    tests_only: bool
    """True if it tests the abi3 wheel of an older Python and compiles nothing."""
    waiting_for: str | None
    """What a queued job waits for."""
    interruption: str | None = None
    """Why a queued job that had started is queued again."""
    attempts: int
    worker: str | None
    started_at: datetime | None
    finished_at: datetime | None
    stages: list[StageStatus]
    last_event_id: int
    failure: Failure | None
    report_url: str | None


class JobEvent(Resource):
    """A line of a job's log, a note, or a stage's change of state."""

    id: int
    """Counts from 1 within the job, across its attempts."""
    time: datetime
    kind: str
    """`started`, `passed`, `failed`, `skipped`, `log` or `note`."""
    stage: str
    level: str | None
    text: str

    def __str__(self) -> str:
        place = " ".join(filter(None, [self.stage, self.level]))
        message = self.text if self.kind in ("log", "note") else f"{self.kind} {self.text}".rstrip()
        return f"{self.time:%H:%M:%S}Z {place}: {message}"


class Wheel(Resource):
    """A published wheel."""

    filename: str
    project: str
    version: str
    build_id: str
    sha256: str
    size: int
    url: str
    report_url: str
    symbols_url: str | None
    """Set if it was built with `debug-symbols`."""
    provenance_url: str | None = None
    """Its signed statement. Null for a wheel from before the farm signed any."""
    published_at: datetime
    yanked: bool
    yanked_reason: str
    verdict: Verdict | None = None
    """A held wheel replaces no published one. Null while a wheel from before verdicts waits for the
    store."""
    recall_reason: str | None = None
    """Why it was recalled. It is then neither listed nor served, unless it `is_restored`."""
    is_restored: bool = False
    index_state: IndexState | None = None
    """What the index does with it. Set only in the list of a project's wheels."""
    index_reason: str = ""

    @property
    def is_recalled(self) -> bool:
        return bool(self.recall_reason) and not self.is_restored


class Build(Resource):
    """The jobs of one upload."""

    id: str
    state: State
    """The last three never change."""
    project: str | None
    """Null until the wheel is built, if only running `setup.py` would tell."""
    version: str | None
    source_filename: str
    source_sha256: str
    options: dict[str, Any]
    """Those that came with the upload."""
    retry_of: str | None
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    failure: Failure | None
    jobs: list[JobStatus]
    wheels: list[Wheel]
    """Empty until every job has succeeded."""
    url: str
    """Its page on the dashboard."""
    summary: str | None = None
    """Once it has succeeded, the verdict in one sentence for people. It is a held wheel's, if there
    is one."""
    proof: str | None = None
    """Once it has succeeded, how far its wheels were shown to work, in words for people. The
    reports have the facts."""
    gain: str | None = None
    """Once it has succeeded with a `benchmark-command`, what its wheels gained, in words for
    people."""
    sent_by: str = ""
    """The name of the token that sent it."""
    origin: Origin | None = None
    """Set if the source came from a git checkout, or from a CI job with trusted publishing."""
    likely_project: str | None = None
    """While `project` is null, the name that its `setup.py` seems to give. Filters and tokens'
    limits go by it."""
    group_id: str | None = None
    """Set if it is one of a requirements file's builds."""
    links_url: str | None = None
    """Once it has succeeded, a page of its wheels alone, for an installer's `--find-links`."""
    workload_filename: str | None = None
    """Set if a workload came with the upload."""
    output_withheld: bool = False
    """It has a workload or `environment`, and the caller lacks its upload role. Jobs then show no
    events or cause."""
    reused: bool = False
    """Set in the reply to a request for a build, if the same build existed and none was started."""

    @property
    def finished(self) -> bool:
        return self.state not in UNFINISHED

    @property
    def is_kept_as_published(self) -> bool:
        """It gave no wheel since the published one is the one to use. `failure` has the reason."""
        return bool(self.failure and self.failure.code == KEEP_PUBLISHED)

    @property
    def title(self) -> str:
        return " ".join(filter(None, [self.known_project or self.source_filename, self.version]))

    @property
    def known_project(self) -> str | None:
        return self.project or self.likely_project

    @property
    def waiting_for(self) -> str | None:
        """What a queued job waits for, and why it is queued again."""
        # A job that only waits for an older Python's job says the least, so it comes last.
        oldest = {job.arch: job for job in reversed(self.jobs)}

        def is_held_back(job: JobStatus) -> bool:
            return oldest[job.arch] is not job and oldest[job.arch].state != "succeeded"

        job = min((job for job in self.jobs if job.waiting_for), key=is_held_back, default=None)
        return " ".join(filter(None, [f"{job.waiting_for}.", job.interruption])) if job else None


class ByNameRequest(RequestBody):
    requirement: str
    """Such as `hnswlib` or `hnswlib==0.8.0`."""
    options: dict[str, Any] = {}


class ResubmitRequest(RequestBody):
    options: dict[str, Any]
    """Only those that change. Null takes one out, so that the project's own setting applies."""


class LeftOut(RequestBody):
    """A package for which a file's copy has no wheel of the farm's."""

    title: _Label
    result: Literal["kept", "skipped", "failed"]
    reason: _Label = ""
    build_id: str | None = Field(default=None, max_length=20)


class GroupRequest(RequestBody):
    name: _Label
    """The file's."""
    key: _Label
    """With the same token and key, it replaces an earlier group."""
    build_ids: list[str] = Field(min_length=1, max_length=2000)
    not_sent: list[_Label] = Field(default=[], max_length=2000)
    """The packages that failed before they had a build."""
    skipped: int = Field(default=0, ge=0, lt=2**30)
    """How many packages need no build."""
    left_out: list[LeftOut] = Field(default=[], max_length=4000)
    """Those that need no build, and those whose build was of no use to the sender."""


class Group(Resource):
    """The builds of one requirements file. A retry takes the place of the build that it repeats."""

    id: str
    name: str
    sent_at: datetime
    builds: list[Build]
    not_sent: list[str]
    skipped: int
    url: str
    """Its page on the dashboard."""


class UploadTerms(Resource):
    """What a farm builds for where an upload does not say, and how much a source or a workload may
    hold."""

    pythons: list[str]
    archs: list[str]
    image: str
    """Empty where each worker chooses."""
    max_unpacked_bytes: int
    max_unpacked_files: int

    @property
    def capabilities(self) -> Capabilities:
        """The same, as the planner takes it."""
        limits = SourceLimits(self.max_unpacked_bytes, self.max_unpacked_files)
        return Capabilities(self.pythons, self.archs, limits)


class Project(Resource):
    """A project with at least one published wheel."""

    name: str


class BuildEnded(Resource):
    """What the webhook is sent."""

    event: Literal["build.ended"] = "build.ended"
    build: Build


class YankRequest(RequestBody):
    reason: str = ""
    """At most 500 characters. Line breaks, tabs and other control characters become spaces."""

    @field_validator("reason")
    @classmethod
    def _as_one_line(cls, reason: str) -> str:
        reason = _one_line(reason)
        if len(reason) > 500:
            raise ValueError(
                f"The reason has {len(reason)} characters, and installers get at most 500. "
                "Shorten it."
            )
        return reason


class Problem(Resource):
    code: str
    message: str


class ErrorReply(Resource):
    error: Problem
