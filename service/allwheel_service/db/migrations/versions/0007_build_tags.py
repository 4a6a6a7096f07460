"""A job's build tag, for when its build's number alone would give a file's name a second content."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column("jobs", sa.Column("build_tag", sa.Text))
