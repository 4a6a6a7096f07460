"""Groups of builds, and the name that a build's setup.py seems to give."""

from alembic import op
from sqlalchemy import JSON, Column, Double, Integer, Text, UniqueConstraint

from allwheel_service.db.migrations import required

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "groups",
        Column("id", Integer, primary_key=True),
        required("name", Text),
        required("token_id", Integer),
        required("key", Text),
        required("sent_at", Double),
        required("build_ids", JSON),
        required("not_sent", JSON),
        required("skipped", Integer),
        UniqueConstraint("token_id", "key"),
    )
    op.add_column("builds", Column("likely_project", Text))
    op.add_column("builds", Column("group_id", Integer))
    op.create_index("ix_builds_group_id_id", "builds", ["group_id", "id"])
    op.create_index("ix_builds_likely_project", "builds", ["likely_project"])
    op.create_index("ix_builds_source_sha256", "builds", ["source_sha256"])
