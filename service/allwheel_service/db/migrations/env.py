"""Alembic runs this inside the transaction that Database.migrate has begun."""

from alembic import context

from allwheel_service.db.models import Row

context.configure(
    connection=context.config.attributes["connection"],
    # Constraints and indexes get their names from its naming convention.
    target_metadata=Row.metadata,
    render_as_batch=True,
    transactional_ddl=True,
)
context.run_migrations()
