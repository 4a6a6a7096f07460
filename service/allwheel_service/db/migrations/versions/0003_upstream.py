"""Whose each name is."""

from alembic import op
from sqlalchemy import Boolean, Column, Text

from allwheel_service.db.migrations import required

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table("names", Column("name", Text, primary_key=True), required("private", Boolean))
    op.create_table(
        "origins",
        Column("project", Text, primary_key=True),
        Column("sha256", Text, primary_key=True),
        required("is_upstream", Boolean),
    )
