"""Keeps the advice for a wanted package's newest release."""

from alembic import op
from sqlalchemy import Column, Text

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    op.add_column("wanted", Column("advice", Text))
    op.add_column("wanted", Column("advice_reason", Text))
