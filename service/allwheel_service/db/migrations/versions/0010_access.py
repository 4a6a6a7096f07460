"""Tokens that expire, trusted publishers with their minted tokens, and each build's origin."""

from alembic import op
from sqlalchemy import JSON, Column, Double, ForeignKey, Integer, Text

from allwheel_service.db.migrations import required

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.add_column("tokens", Column("expires_at", Double))
    op.add_column("tokens", Column("publisher", JSON))
    op.add_column("builds", Column("origin", JSON))
    op.create_table(
        "minted_tokens",
        Column("identity_sha256", Text, primary_key=True),
        required("sha256", Text, unique=True),
        required("token_id", Integer, ForeignKey("tokens.id")),
        Column("origin", JSON),
        required("expires_at", Double),
        required("identity_expires_at", Double),
    )
