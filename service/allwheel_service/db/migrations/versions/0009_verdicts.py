"""Gives each wheel its verdict, and says what the published wheel was to it."""

from alembic import op
from sqlalchemy import Boolean, Column, Text, false

from allwheel_service.db.migrations import required

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    # The reports are in the store, which no transaction may wait for. The service judges these
    # wheels once it runs.
    op.add_column("wheels", Column("verdict", Text))
    # Earlier wheels were compiled whole.
    op.add_column("wheels", Column("base_sha256", Text))
    op.add_column("wheels", required("has_reference", Boolean, server_default=false()))
    op.execute("""
        UPDATE wheels SET has_reference = EXISTS (
            SELECT 1 FROM jobs
            WHERE jobs.build_id = wheels.build_id
              AND (jobs.report_sha256 = wheels.report_sha256 OR jobs.tested_wheel = wheels.filename)
              AND jobs.reference_sha256 IS NOT NULL
        )
        """)
