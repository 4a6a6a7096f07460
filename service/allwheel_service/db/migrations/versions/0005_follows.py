"""Follows, the packages that were asked for, and the webhook's queue."""

from alembic import op
from sqlalchemy import JSON, BigInteger, Boolean, Column, Double, ForeignKey, Integer, Text

from allwheel_service.db.migrations import required

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "follows",
        Column("name", Text, primary_key=True),
        required("options", JSON),
        Column("workload_filename", Text),
        Column("workload_sha256", Text),
        Column("delay_hours", Double),
        required("token_id", Integer, ForeignKey("tokens.id")),
        required("known_versions", JSON),
        required("created_at", Double),
        required("due_at", Double),
        Column("checked_at", Double),
        Column("page_digest", Text),
        Column("problem", Text),
    )
    op.create_table(
        "followed_releases",
        Column("project", Text, ForeignKey("follows.name"), primary_key=True),
        Column("version", Text, primary_key=True),
        required("seen_at", Double),
        required("is_pinned", Boolean),
        required("state", Text),
        required("reason", Text),
        required("attempts", Integer),
        required("retry_at", Double),
        Column("build_id", Integer, ForeignKey("builds.id")),
    )
    op.create_table(
        "wanted",
        Column("name", Text, primary_key=True),
        required("version", Text),
        required("has_wheels", Boolean),
        required("requests", BigInteger),
        required("asked_at", Double),
    )
    op.create_table(
        "deliveries",
        Column("build_id", Integer, ForeignKey("builds.id"), primary_key=True),
        required("attempts", Integer),
        required("due_at", Double),
    )
