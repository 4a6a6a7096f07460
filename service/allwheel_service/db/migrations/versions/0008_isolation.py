"""Marks the builds that a worker runs on its host only if it was told to.

Also records the build tag that each running job was given.
"""

from alembic import op
from sqlalchemy import Boolean, true

from allwheel_service.db.migrations import required

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    # Nothing says where an earlier build's source came from.
    op.add_column("builds", required("needs_isolation", Boolean, server_default=true()))
    # Its worker hands in a wheel with that tag after the upgrade.
    op.execute(
        "UPDATE jobs SET build_tag = CAST(build_id AS TEXT)"
        " WHERE state = 'running' AND build_tag IS NULL"
    )
