"""The first tables."""

from alembic import op
from sqlalchemy import JSON, BigInteger, Boolean, Column, Double, ForeignKey, Index, Integer, Text

from allwheel_service.db.migrations import required

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "expiries",
        Column("sha256", Text, primary_key=True),
        required("expires_at", Double, index=True),
    )
    op.create_table("projects", Column("name", Text, primary_key=True))
    op.create_table(
        "tokens",
        Column("id", Integer, primary_key=True),
        required("name", Text),
        required("role", Text),
        required("projects", JSON),
        required("sha256", Text, unique=True),
        Column("purpose", Text),
        required("created_at", Double),
        Column("revoked_at", Double),
    )
    op.create_table(
        "workers",
        Column("id", Text, primary_key=True),
        required("name", Text),
        required("cpu", Text),
        required("arch", Text),
        required("levels", JSON),
        required("runner", Text),
        required("time_limit", Double),
        required("last_seen_at", Double),
        required("stopped", Boolean),
        required("retired", Boolean),
    )
    op.create_table(
        "builds",
        Column("id", Integer, primary_key=True),
        required("state", Text),
        Column("project", Text),
        Column("version", Text),
        required("source_filename", Text),
        required("source_sha256", Text),
        required("options", JSON),
        required("fingerprint", Text, index=True),
        required("token_id", Integer, ForeignKey("tokens.id")),
        Column("retry_of", Integer),
        required("created_at", Double),
        Column("started_at", Double),
        Column("finished_at", Double),
        Index(None, "project", "id"),
        Index(None, "project", "state", "id"),
        Index(None, "state", "id"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "jobs",
        Column("id", Integer, primary_key=True),
        required("build_id", Integer, ForeignKey("builds.id"), index=True),
        required("state", Text),
        required("python", Text),
        required("arch", Text),
        required("options", JSON),
        Column("levels", JSON),
        Column("top_level", Text),
        required("share", Text),
        required("held_back", Boolean),
        Column("tested_wheel", Text),
        Column("sent_at", Double),
        required("attempts", Integer),
        Column("worker_id", Text),
        Column("worker_name", Text),
        Column("lease", Text),
        Column("lease_expires_at", Double),
        Column("deadline", Double),
        Column("started_at", Double),
        Column("finished_at", Double),
        required("stages", JSON),
        required("last_event_id", Integer),
        required("attempt_events", Integer),
        required("attempt_log_size", BigInteger),
        Column("failure", JSON),
        Column("report_sha256", Text, index=True),
        Index(None, "state", "id"),
    )
    op.create_table(
        "wheels",
        Column("filename", Text, primary_key=True),
        required("build_id", Integer, ForeignKey("builds.id"), index=True),
        required("project", Text, index=True),
        required("version", Text),
        Column("requires_python", Text),
        required("size", BigInteger),
        required("sha256", Text, index=True),
        required("metadata_sha256", Text, index=True),
        required("report_sha256", Text),
        Column("symbols_filename", Text, index=True),
        Column("symbols_sha256", Text, index=True),
        Column("published_at", Double),
        Column("yanked_reason", Text),
    )
    op.create_table(
        "event_batches",
        Column("job_id", Integer, ForeignKey("jobs.id"), primary_key=True),
        Column("last_id", Integer, primary_key=True),
        required("created_at", Double, index=True),
        required("events", JSON),
    )
