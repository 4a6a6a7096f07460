"""A job's reference and a build's workload."""

from alembic import op
from sqlalchemy import Column, Text

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    for table, kind in (("builds", "workload"), ("jobs", "reference")):
        op.add_column(table, Column(f"{kind}_filename", Text))
        op.add_column(table, Column(f"{kind}_sha256", Text))
