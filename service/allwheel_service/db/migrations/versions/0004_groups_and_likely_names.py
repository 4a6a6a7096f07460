"""Groups of builds, and the name that a build's setup.py seems to give."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "groups",
        sa.Column("id", sa.Integer, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("token_id", sa.Integer, nullable=False),
        sa.Column("key", sa.Text, nullable=False),
        sa.Column("sent_at", sa.Double, nullable=False),
        sa.Column("build_ids", sa.JSON, nullable=False),
        sa.Column("not_sent", sa.JSON, nullable=False),
        sa.Column("skipped", sa.Integer, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_groups"),
        sa.UniqueConstraint("token_id", "key", name="uq_groups_token_id_key"),
    )
    op.add_column("builds", sa.Column("likely_project", sa.Text))
    op.add_column("builds", sa.Column("group_id", sa.Integer))
    op.create_index("ix_builds_group_id_id", "builds", ["group_id", "id"])
    op.create_index("ix_builds_likely_project", "builds", ["likely_project"])
    op.create_index("ix_builds_source_sha256", "builds", ["source_sha256"])
