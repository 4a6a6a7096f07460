"""Adds the signing keys, and each wheel's statement."""

from alembic import op
from sqlalchemy import Column, Integer, Text

from allwheel_service.db.migrations import required

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    op.create_table(
        "signing_keys",
        Column("id", Integer, primary_key=True),
        required("public_key", Text),
        Column("private_key", Text),
    )
    # Earlier wheels get none: nobody vouched for them when they were built.
    op.add_column("wheels", Column("provenance_sha256", Text, index=True))
