"""Follows, the packages that were asked for, and the webhook's queue."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "follows",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("options", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("workload_filename", sa.Text(), nullable=True),
        sa.Column("workload_sha256", sa.Text(), nullable=True),
        sa.Column("delay_hours", sa.Double(), nullable=True),
        sa.Column("token_id", sa.Integer(), nullable=False),
        sa.Column("known_versions", sa.JSON(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("due_at", sa.Double(), nullable=False),
        sa.Column("checked_at", sa.Double(), nullable=True),
        sa.Column("page_digest", sa.Text(), nullable=True),
        sa.Column("problem", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["token_id"], ["tokens.id"], name=op.f("fk_follows_token_id")),
        sa.PrimaryKeyConstraint("name", name=op.f("pk_follows")),
    )
    op.create_table(
        "followed_releases",
        sa.Column("project", sa.Text(), nullable=False),
        sa.Column("version", sa.Text(), nullable=False),
        sa.Column("seen_at", sa.Double(), nullable=False),
        sa.Column("is_pinned", sa.Boolean(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("retry_at", sa.Double(), nullable=False),
        sa.Column("build_id", sa.Integer(), nullable=True),
        sa.ForeignKeyConstraint(
            ["project"], ["follows.name"], name=op.f("fk_followed_releases_project")
        ),
        sa.ForeignKeyConstraint(
            ["build_id"], ["builds.id"], name=op.f("fk_followed_releases_build_id")
        ),
        sa.PrimaryKeyConstraint("project", "version", name=op.f("pk_followed_releases")),
    )
    op.create_table(
        "wanted",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("version", sa.Text(), nullable=False),
        sa.Column("has_wheels", sa.Boolean(), nullable=False),
        sa.Column("requests", sa.BigInteger(), nullable=False),
        sa.Column("asked_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("name", name=op.f("pk_wanted")),
    )
    op.create_table(
        "deliveries",
        sa.Column("build_id", sa.Integer(), nullable=False),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("due_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["build_id"], ["builds.id"], name=op.f("fk_deliveries_build_id")),
        sa.PrimaryKeyConstraint("build_id", name=op.f("pk_deliveries")),
    )
