"""The tables. A change here needs a migration.

Times are seconds since the epoch, by the service's clock. The exceptions are by the farm's own
(`clock.py`): `seen_on_clock`, and a job's `sent_at`, lease and deadline.
"""

import time
from typing import Any, ClassVar, Literal

from sqlalchemy import (
    JSON,
    BigInteger,
    Double,
    ForeignKey,
    Index,
    MetaData,
    Text,
    UniqueConstraint,
    false,
    true,
)
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship

from allwheel._api.builds import State, Verdict
from allwheel._api.operators import Role, TokenState


class Row(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
        }
    )
    type_annotation_map: ClassVar[dict[Any, Any]] = {
        str: Text,
        Literal: Text,
        float: Double,
        dict[str, Any]: JSON(none_as_null=True),
        list[str]: JSON,
        list[Any]: JSON,
    }


class TokenRow(Row):
    """An access token, of which only the hash is stored."""

    __tablename__ = "tokens"

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str]
    role: Mapped[Role]
    projects: Mapped[list[str]]
    sha256: Mapped[str] = mapped_column(unique=True)
    purpose: Mapped[str | None]
    """Set on the tokens that the service makes for itself. A new one revokes the one before it."""
    created_at: Mapped[float]
    revoked_at: Mapped[float | None]
    expires_at: Mapped[float | None]
    publisher: Mapped[dict[str, Any] | None]
    """Set for a trusted publisher, whose secret nobody has. It acts through minted tokens."""

    @property
    def state(self) -> TokenState:
        if self.revoked_at:
            return "revoked"
        return "expired" if self.expires_at and self.expires_at <= time.time() else "active"


class MintedTokenRow(Row):
    """A trusted publisher's short-lived token, and the CI token that was traded for it.

    The row stays until both have expired, so that no CI token is traded twice.
    """

    __tablename__ = "minted_tokens"

    identity_sha256: Mapped[str] = mapped_column(primary_key=True)
    sha256: Mapped[str] = mapped_column(unique=True)
    token_id: Mapped[int] = mapped_column(ForeignKey("tokens.id"))
    origin: Mapped[dict[str, Any] | None]
    expires_at: Mapped[float]
    identity_expires_at: Mapped[float]


class SigningKeyRow(Row):
    """A key for provenance, as PEM text. The newest one signs."""

    __tablename__ = "signing_keys"

    id: Mapped[int] = mapped_column(primary_key=True)
    public_key: Mapped[str]
    private_key: Mapped[str | None]
    """Null once it is replaced."""


class BuildRow(Row):
    """One upload, whose jobs' wheels are published together or not at all."""

    __tablename__ = "builds"
    __table_args__ = (
        Index(None, "state", "id"),
        Index(None, "project", "id"),
        Index(None, "project", "state", "id"),
        Index(None, "group_id", "id"),
        Index(None, "token_id", "state"),
        # The id starts the wheels' build tag, so a later build must have a higher one.
        {"sqlite_autoincrement": True},
    )

    id: Mapped[int] = mapped_column(primary_key=True)
    state: Mapped[State]
    project: Mapped[str | None]
    likely_project: Mapped[str | None] = mapped_column(index=True)
    """While `project` is null: what its source gave before, or its setup.py seems to say.

    It binds no wheel.
    """
    version: Mapped[str | None]
    source_filename: Mapped[str]
    source_sha256: Mapped[str] = mapped_column(index=True)
    workload_filename: Mapped[str | None]
    workload_sha256: Mapped[str | None]
    options: Mapped[dict[str, Any]]
    fingerprint: Mapped[str] = mapped_column(index=True)
    token_id: Mapped[int] = mapped_column(ForeignKey("tokens.id"))
    origin: Mapped[dict[str, Any] | None]
    """An `Origin`. Only the service sets its `proved_by`."""
    needs_isolation: Mapped[bool] = mapped_column(server_default=true())
    """Its code is from an index or a URL, or was sent from another machine."""
    retry_of: Mapped[int | None]
    group_id: Mapped[int | None]
    """The last group that it was in."""
    created_at: Mapped[float]
    started_at: Mapped[float | None]
    finished_at: Mapped[float | None]

    token: Mapped[TokenRow] = relationship()
    jobs: Mapped[list["JobRow"]] = relationship(back_populates="build", order_by="JobRow.id")
    wheels: Mapped[list["WheelRow"]] = relationship(
        back_populates="build", order_by="WheelRow.filename"
    )

    @property
    def known_project(self) -> str | None:
        return self.project or self.likely_project

    @property
    def result_files(self) -> list[str]:
        """The SHA-256 of each file that its jobs have made."""
        parts = [
            each
            for wheel in self.wheels
            for each in (
                wheel.sha256,
                wheel.metadata_sha256,
                wheel.symbols_sha256,
                wheel.provenance_sha256,
            )
        ]
        return list(filter(None, [*parts, *(job.report_sha256 for job in self.jobs)]))


class GroupRow(Row):
    """A requirements file, as it was last sent."""

    __tablename__ = "groups"
    __table_args__ = (UniqueConstraint("token_id", "key"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str]
    token_id: Mapped[int]
    key: Mapped[str]
    sent_at: Mapped[float]
    build_ids: Mapped[list[Any]]
    not_sent: Mapped[list[str]]
    skipped: Mapped[int]
    left_out: Mapped[list[Any]] = mapped_column(server_default="[]")


class JobRow(Row):
    """A build's work for one architecture and one Python."""

    __tablename__ = "jobs"
    __table_args__ = (Index(None, "state", "id"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    build_id: Mapped[int] = mapped_column(ForeignKey("builds.id"), index=True)
    state: Mapped[State]
    python: Mapped[str]
    arch: Mapped[str]
    options: Mapped[dict[str, Any]]
    levels: Mapped[dict[str, Any] | None]
    """The names in a LevelChoice. Null while the farm has no worker to choose them by."""
    top_level: Mapped[str | None]
    share: Mapped[str]
    """Jobs with the same share take turns with all others."""
    held_back: Mapped[bool]
    """It waits for the job of the oldest Python."""
    build_tag: Mapped[str | None]
    """Of its latest attempt. Null until it has had one."""
    tested_wheel: Mapped[str | None]
    reference_filename: Mapped[str | None]
    reference_sha256: Mapped[str | None]
    sent_at: Mapped[float | None]

    attempts: Mapped[int] = mapped_column(default=0)
    worker_id: Mapped[str | None]
    worker_name: Mapped[str | None]
    lease: Mapped[str | None]
    lease_expires_at: Mapped[float | None]
    deadline: Mapped[float | None]
    started_at: Mapped[float | None]
    finished_at: Mapped[float | None]

    stages: Mapped[list[Any]] = mapped_column(default=list)
    last_event_id: Mapped[int] = mapped_column(default=0)
    attempt_events: Mapped[int] = mapped_column(default=0)
    attempt_log_size: Mapped[int] = mapped_column(BigInteger, default=0)
    failure: Mapped[dict[str, Any] | None]
    report_sha256: Mapped[str | None] = mapped_column(index=True)

    build: Mapped[BuildRow] = relationship(back_populates="jobs")

    @property
    def wheel_to_test(self) -> "WheelRow | None":
        """Another job's wheel, if this job only tests that."""
        return next(
            (each for each in self.build.wheels if each.filename == self.tested_wheel), None
        )


class EventBatchRow(Row):
    """A run of a job's events. A row for each line would make a long log cost millions of rows."""

    __tablename__ = "event_batches"

    job_id: Mapped[int] = mapped_column(ForeignKey("jobs.id"), primary_key=True)
    last_id: Mapped[int] = mapped_column(primary_key=True)
    created_at: Mapped[float] = mapped_column(index=True)
    events: Mapped[list[Any]]
    """Each is [time, kind, stage, level, text]."""


class WheelRow(Row):
    """A wheel that a job has built."""

    __tablename__ = "wheels"

    filename: Mapped[str] = mapped_column(primary_key=True)
    build_id: Mapped[int] = mapped_column(ForeignKey("builds.id"), index=True)
    project: Mapped[str] = mapped_column(index=True)
    version: Mapped[str]
    requires_python: Mapped[str | None]
    size: Mapped[int] = mapped_column(BigInteger)
    sha256: Mapped[str] = mapped_column(index=True)
    metadata_sha256: Mapped[str] = mapped_column(index=True)
    report_sha256: Mapped[str]
    symbols_filename: Mapped[str | None] = mapped_column(index=True)
    symbols_sha256: Mapped[str | None] = mapped_column(index=True)
    provenance_sha256: Mapped[str | None] = mapped_column(index=True)
    """Of its signed statement. Null if it is from before there were any."""
    published_at: Mapped[float | None]
    """Null until every job of its build has succeeded."""
    yanked_reason: Mapped[str | None]
    """Null unless it is yanked."""
    own_yank_reason: Mapped[str | None]
    """Set if it was yanked by its own name, and not only with its version."""
    recall_reason: Mapped[str | None]
    """Why it was recalled. It is then neither listed nor served, unless it `is_restored`."""
    is_restored: Mapped[bool] = mapped_column(server_default=false())
    verdict: Mapped[Verdict | None]
    """Fit only if each job that built or tested it says so.

    Null if it is from before verdicts, until it is judged.
    """
    has_reference: Mapped[bool] = mapped_column(server_default=false())
    """One of those jobs was given the published wheel."""
    base_sha256: Mapped[str | None]
    """Of the published wheel that is its lowest level."""

    build: Mapped[BuildRow] = relationship(back_populates="wheels")

    @property
    def tags(self) -> list[str]:
        """The Python, ABI and platform tags in its name."""
        return self.filename.split("-")[-3:]

    def sort_key(self) -> tuple[int, list[str]]:
        """By build, then by tags. The file name would sort by the random part of its build tag."""
        return self.build_id, self.tags


class ProjectRow(Row):
    """A project with at least one published wheel."""

    __tablename__ = "projects"

    name: Mapped[str] = mapped_column(primary_key=True)


class NameRow(Row):
    """An admin's decision on whether a name's page has the upstream's files."""

    __tablename__ = "names"

    name: Mapped[str] = mapped_column(primary_key=True)
    private: Mapped[bool]


class OriginRow(Row):
    """Whether a source or a base wheel was among its project's files in the upstream index."""

    __tablename__ = "origins"

    project: Mapped[str] = mapped_column(primary_key=True)
    sha256: Mapped[str] = mapped_column(primary_key=True)
    is_upstream: Mapped[bool]


class WorkerRow(Row):
    """A registered worker, and what it can run."""

    __tablename__ = "workers"

    id: Mapped[str] = mapped_column(primary_key=True)
    name: Mapped[str]
    cpu: Mapped[str]
    arch: Mapped[str]
    levels: Mapped[list[str]]
    runner: Mapped[str]
    time_limit: Mapped[float]
    last_seen_at: Mapped[float]
    seen_on_clock: Mapped[float] = mapped_column(server_default="0")
    stopped: Mapped[bool]
    retired: Mapped[bool]


class ClockRow(Row):
    """The farm's clock. The table has one row."""

    __tablename__ = "clock"

    id: Mapped[int] = mapped_column(primary_key=True)
    seconds: Mapped[float]


class ServiceRow(Row):
    """A service that runs, or did until it was killed."""

    __tablename__ = "services"

    id: Mapped[str] = mapped_column(primary_key=True)
    place: Mapped[str]
    store: Mapped[str]
    lacks: Mapped[list[str]]
    """The variables that it would need to run beside another."""
    seen_on_clock: Mapped[float]


class ExpiryRow(Row):
    """A stored file that is deleted at this time, unless something needs it then."""

    __tablename__ = "expiries"

    sha256: Mapped[str] = mapped_column(primary_key=True)
    expires_at: Mapped[float] = mapped_column(index=True)


class FollowRow(Row):
    """An upstream project whose new releases are built, and the options for them."""

    __tablename__ = "follows"

    name: Mapped[str] = mapped_column(primary_key=True)
    options: Mapped[dict[str, Any]]
    workload_filename: Mapped[str | None]
    workload_sha256: Mapped[str | None]
    delay_hours: Mapped[float | None]
    """Null for the operator's default."""
    token_id: Mapped[int] = mapped_column(ForeignKey("tokens.id"))
    """Its builds are this token's."""
    known_versions: Mapped[list[str]]
    """Those that the upstream had when it began. Any other is new."""
    created_at: Mapped[float]
    due_at: Mapped[float]
    checked_at: Mapped[float | None]
    page_digest: Mapped[str | None]
    problem: Mapped[str | None]


class FollowedReleaseRow(Row):
    """What has become of one release of a followed project."""

    __tablename__ = "followed_releases"

    project: Mapped[str] = mapped_column(ForeignKey("follows.name"), primary_key=True)
    version: Mapped[str] = mapped_column(primary_key=True)
    seen_at: Mapped[float]
    is_pinned: Mapped[bool] = mapped_column(default=False)
    """The user named it, so it is built even if it is yanked."""
    state: Mapped[Literal["waiting", "skipped", "failed", "started"]] = mapped_column(
        default="waiting"
    )
    """The first two are looked at again on each check.

    Once it has started, its build tells the rest.
    """
    reason: Mapped[str] = mapped_column(default="")
    attempts: Mapped[int] = mapped_column(default=0)
    retry_at: Mapped[float] = mapped_column(default=0)
    build_id: Mapped[int | None] = mapped_column(ForeignKey("builds.id"))


class WantedRow(Row):
    """An upstream project that may be compiled, and whose page installers have asked for."""

    __tablename__ = "wanted"

    name: Mapped[str] = mapped_column(primary_key=True)
    version: Mapped[str]
    has_wheels: Mapped[bool]
    requests: Mapped[int] = mapped_column(BigInteger)
    asked_at: Mapped[float]
    advice: Mapped[str | None]
    advice_reason: Mapped[str | None]


class DeliveryRow(Row):
    """A build's end that the webhook has yet to hear of."""

    __tablename__ = "deliveries"

    build_id: Mapped[int] = mapped_column(ForeignKey("builds.id"), primary_key=True)
    attempts: Mapped[int] = mapped_column(default=0)
    due_at: Mapped[float] = mapped_column(default=0)


IS_PUBLISHED = WheelRow.published_at.is_not(None)
"""The condition for the wheels that users can see."""
