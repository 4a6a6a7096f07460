"""The farm's own clock, by which leases, deadlines and workers' presence are judged.

It is a row that the schedulers move on by the time that passes for them. So it is the same for
every service, it ignores what a machine's clock is set to, and it stands still while no service
could have heard a worker.
"""

import time

from sqlalchemy import select
from sqlalchemy.orm import Session

from allwheel_service.db.models import ClockRow

_READING = select(ClockRow.seconds)
NOW = _READING.scalar_subquery()


def now(session: Session) -> float:
    return session.execute(_READING).scalar_one()


class Ticker:
    """One service's hand on the farm's clock."""

    def __init__(self, longest_step: float) -> None:
        """A longer gap between two ticks means that this service, or the database, was away."""
        self._longest_step = longest_step
        self._last: tuple[float, float] | None = None

    def tick(self, session: Session) -> float:
        """Moves the clock on, inside `Database.writing`, and returns its time."""
        row = session.scalars(select(ClockRow)).one()
        ticked_at = time.monotonic()
        if self._last:
            seconds, earlier = self._last
            # From this service's own last reading, so that the time that another has added is not
            # added twice.
            row.seconds = max(row.seconds, seconds + min(ticked_at - earlier, self._longest_step))
        self._last = row.seconds, ticked_at
        return row.seconds
