"""A job's reference and a build's workload."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    for table, kind in (("builds", "workload"), ("jobs", "reference")):
        op.add_column(table, sa.Column(f"{kind}_filename", sa.Text(), nullable=True))
        op.add_column(table, sa.Column(f"{kind}_sha256", sa.Text(), nullable=True))
