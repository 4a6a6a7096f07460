"""A job's build tag, which keeps a file's name from getting a second content."""

from alembic import op
from sqlalchemy import Column, Text

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column("jobs", Column("build_tag", Text))
