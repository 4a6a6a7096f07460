"""Marks the builds that a worker runs on its host only if it was told to."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    # Nothing says where an earlier build's source came from.
    op.add_column(
        "builds", sa.Column("needs_isolation", sa.Boolean, nullable=False, server_default=sa.true())
    )
