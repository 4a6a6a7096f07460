"""What the service and its workers say to each other, over the broker and under /internal/."""

from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import unquote

from pydantic import AfterValidator, BaseModel, Field
from pydantic.dataclasses import dataclass

from allwheel._api.builds import Failure
from allwheel._driver.protocol import Event

BUILD_TASK = "allwheel.build"
EMBEDDED_BROKER = "sqla+sqlite:///"
LEASE_HEADER = "Allwheel-Lease"
CHECKSUM_HEADER = "Allwheel-Sha256"
# Set for a worker that must not outlive the process that started it.
PARENT_VARIABLE = "ALLWHEEL_WORKER_PARENT"
# One heartbeat carries at most this much of a log.
BATCH_CHARACTERS = 200_000
BATCH_EVENTS = 2000

Label = Annotated[str, Field(pattern=r"^[^\x00-\x1f\x7f]{1,200}$")]
Digest = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
FileName = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.+!-]{0,240}$")]


def queue_name(level: str, *, emulated: bool) -> str:
    return f"allwheel.{level}.emulated" if emulated else f"allwheel.{level}"


def embedded_broker_file(url: str) -> Path:
    return Path(unquote(url.removeprefix(EMBEDDED_BROKER)))


def celery_settings(broker_url: str) -> dict[str, Any]:
    # kombu passes these options to SQLAlchemy for the embedded broker, which knows none of Redis's.
    transport: dict[str, Any] = (
        {"connect_args": {"timeout": 30}}
        if broker_url.startswith(EMBEDDED_BROKER)
        else {"socket_timeout": 10, "socket_connect_timeout": 5, "socket_keepalive": True}
    )
    return {
        "broker_url": broker_url,
        "broker_transport_options": transport,
        "accept_content": ["json"],
        "task_ignore_result": True,
        # The scheduler tries again by itself.
        "task_publish_retry": False,
    }


def encodable(text: str) -> str:
    """The text without lone surrogates, which JSON cannot hold. Odd file names bring them in."""
    return text.encode(errors="replace").decode()


class Presence(BaseModel):
    """A worker sends this when it starts, and every few seconds after."""

    name: Label
    cpu: Label
    arch: Label
    levels: list[Label]
    runner: Literal["host", "container"]
    time_limit: float = Field(gt=0, allow_inf_nan=False)
    phase: Literal["starting", "running", "stopped"]


class PresenceReply(BaseModel):
    retired: bool
    lease_seconds: float
    embedded_broker: str | None


class Claim(BaseModel):
    """A worker's request to run a job."""

    worker_id: Label
    lease: Annotated[str, Field(pattern=r"^[0-9a-f]{32}$")]
    """The worker picks it, so that a claim whose reply was lost can be sent again."""


class StoredFile(BaseModel):
    filename: FileName
    sha256: Digest


class PlannedJob(BaseModel):
    """One job of a build, as the others see it."""

    id: int
    python: str
    arch: str
    options: dict[str, Any]


class Assignment(BaseModel):
    """The reply to a claim: all that a worker needs to run the job."""

    project: str | None
    build_tag: str
    python: str
    arch: str
    options: dict[str, Any]
    shipped: list[str]
    untested: list[str]
    left_out: list[str]
    source_filename: str
    source_sha256: Digest
    wheel: StoredFile | None
    """If set, the job only tests this wheel."""
    build_jobs: list[PlannedJob]
    """All jobs of the build, in order."""
    reference: StoredFile | None
    workload_sha256: Digest | None
    needs_isolation: bool
    """If set, the job runs on the host only with `--runner host`."""


@dataclass(frozen=True, kw_only=True)
class SentEvent(Event):
    """An event with its time, and with the limits of what the service stores."""

    time: Annotated[float, Field(ge=0, le=2**33)]
    # Any kind, so that a job which runs across an upgrade of the service goes on.
    kind: Label  # type: ignore[assignment]
    stage: Label
    level: Label | None = None
    text: Annotated[str, AfterValidator(encodable)] = ""


class Heartbeat(BaseModel):
    """Renews a job's lease, and carries its new events."""

    sent_before: int = Field(ge=0)
    """How many events of this attempt came before these, so that none is stored twice."""
    events: list[SentEvent] = Field(max_length=BATCH_EVENTS)


class Success(BaseModel):
    """The files that a job has uploaded."""

    report: Digest
    wheel: StoredFile | None = None
    symbols: StoredFile | None = None


class Outcome(BaseModel):
    """How an attempt at a job ended. With neither result, the worker stops and gives it back."""

    success: Success | None = None
    failure: Failure | None = None
    try_again: bool = False
    """The failure was the worker's and not the project's."""
