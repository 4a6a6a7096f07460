"""Lets a wheel be recalled, and tells a file's own yank from its version's."""

from alembic import op
from sqlalchemy import Boolean, Column, Text, false

from allwheel_service.db.migrations import required

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.add_column("wheels", Column("recall_reason", Text))
    op.add_column("wheels", required("is_restored", Boolean, server_default=false()))
    op.add_column("wheels", Column("own_yank_reason", Text))
    # A version's yank gave all of its wheels one reason.
    op.execute("""
        UPDATE wheels SET own_yank_reason = yanked_reason WHERE EXISTS (
            SELECT 1 FROM wheels AS other
            WHERE other.project = wheels.project AND other.version = wheels.version
              AND other.published_at IS NOT NULL
              AND (other.yanked_reason IS NULL OR other.yanked_reason != wheels.yanked_reason)
        )
        """)
