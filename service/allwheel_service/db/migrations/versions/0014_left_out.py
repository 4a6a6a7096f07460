"""Lets a group name the packages that got no wheel of the farm's."""

from alembic import op
from sqlalchemy import JSON

from allwheel_service.db.migrations import required

revision = "0014"
down_revision = "0013"


def upgrade() -> None:
    op.add_column("groups", required("left_out", JSON, server_default="[]"))
