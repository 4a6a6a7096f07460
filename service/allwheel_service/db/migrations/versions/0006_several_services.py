"""The farm's own clock, and the services that share the database."""

import time

from alembic import op
from sqlalchemy import JSON, Column, Double, Integer, Text

from allwheel_service.db.migrations import required

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    clock = op.create_table(
        "clock", Column("id", Integer, primary_key=True), required("seconds", Double)
    )
    # The leases and deadlines that are stored are by the machine's clock.
    op.bulk_insert(clock, [{"id": 1, "seconds": time.time()}])
    op.add_column("workers", required("seen_on_clock", Double, server_default="0"))
    op.execute("UPDATE workers SET seen_on_clock = last_seen_at")
    op.create_table(
        "services",
        Column("id", Text, primary_key=True),
        required("place", Text),
        required("store", Text),
        required("lacks", JSON),
        required("seen_on_clock", Double),
    )
    op.create_index("ix_builds_token_id_state", "builds", ["token_id", "state"])
