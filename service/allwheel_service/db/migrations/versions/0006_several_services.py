"""The farm's own clock, and the services that share the database."""

import time

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    clock = op.create_table(
        "clock",
        sa.Column("id", sa.Integer, nullable=False),
        sa.Column("seconds", sa.Double, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_clock"),
    )
    # The leases and deadlines that are stored are by the machine's clock.
    op.bulk_insert(clock, [{"id": 1, "seconds": time.time()}])
    op.add_column(
        "workers", sa.Column("seen_on_clock", sa.Double, nullable=False, server_default="0")
    )
    op.execute("UPDATE workers SET seen_on_clock = last_seen_at")
    op.create_table(
        "services",
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("place", sa.Text, nullable=False),
        sa.Column("store", sa.Text, nullable=False),
        sa.Column("lacks", sa.JSON, nullable=False),
        sa.Column("seen_on_clock", sa.Double, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_services"),
    )
    op.create_index("ix_builds_token_id_state", "builds", ["token_id", "state"])
