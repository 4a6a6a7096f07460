"""A job's build tag, for when its build's number alone would give a file's name a second
content.
"""

from alembic import op
from sqlalchemy import Column, Text

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column("jobs", Column("build_tag", Text))
