"""The keys that sign provenance.

They are in the database, which all services share and no worker is given.
"""

from sqlalchemy import select, update

from allwheel_service.db.database import Database
from allwheel_service.db.models import SigningKeyRow

_NEWEST_FIRST = select(SigningKeyRow).order_by(SigningKeyRow.id.desc())


def signing_keys(database: Database, *, replace: bool = False) -> list[SigningKeyRow]:
    """All keys, with the one that signs first. A farm gets its first when it needs one."""
    from allwheel._provenance.envelope import new_key

    with database.reading() as session:
        if not replace and (keys := list(session.scalars(_NEWEST_FIRST))):
            return keys
    with database.writing() as session:
        # Another service may have made the first meanwhile.
        if replace or not session.scalar(_NEWEST_FIRST):
            private_key, public_key = new_key()
            session.execute(update(SigningKeyRow).values(private_key=None))
            session.add(SigningKeyRow(private_key=private_key, public_key=public_key))
        return list(session.scalars(_NEWEST_FIRST))
