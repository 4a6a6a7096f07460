"""The steps from an empty database to today's tables. A step that was released never changes."""

from functools import partial

from sqlalchemy import Column

required = partial(Column, nullable=False)
"""A column that is NOT NULL."""
