"""Asks the upstream for a listing, and stores the recalls that its answer calls for."""

from contextlib import suppress

from sqlalchemy import update

from allwheel_service import names
from allwheel_service.db.models import WheelRow
from allwheel_service.db.rows import row_name
from allwheel_service.farm import Farm
from allwheel_service.index.listing import Listing, judged, known_listing, our_wheels, recall_after
from allwheel_service.upstream.cache import Freshness
from allwheel_service.upstream.connection import UpstreamError


def listing_of(
    farm: Farm, name: str, filename: str = "", freshness: Freshness = "recent"
) -> Listing:
    """What the index lists for a project, or with `filename` for one of its wheels.

    It may wait for the upstream, so call it in that pool and outside any transaction.
    """
    # First, so that a wheel which makes the name private meanwhile is not listed beside the
    # upstream's files.
    with farm.database.reading() as session:
        wheels = our_wheels(farm, session, name, filename)
    is_private = bool(farm.upstream and names.status_of(farm, name).private)
    upstream = None if is_private else farm.upstream
    is_sure = freshness == "current"
    page = (upstream.current_page if is_sure else upstream.page)(name) if upstream else None
    listing = Listing(name, page, wheels)
    judged(farm, listing, freshness if upstream else "known", is_private=is_private)
    changed = [
        each
        for each in wheels
        if recall_after(each) != (each.row.recall_reason, each.row.is_restored)
    ]
    if changed and upstream and not is_sure:
        # A copy may be older than the wheel's release, so only the upstream's own word is stored.
        with suppress(UpstreamError):
            if upstream.answers:
                return listing_of(farm, name, filename, "current")
        return judged(farm, listing, "known", is_private=False)
    if changed:
        with farm.database.writing() as session:
            for wheel in changed:
                reason, is_restored = recall_after(wheel)
                row = update(WheelRow).where(WheelRow.filename == wheel.row.filename)
                session.execute(row.values(recall_reason=reason, is_restored=is_restored))
    return listing


def listing_despite_outage(farm: Farm, name: str, filename: str = "") -> Listing:
    """The same or, if the upstream fails and has no copy, what the database alone tells."""
    with suppress(UpstreamError):
        return listing_of(farm, name, filename)
    with farm.database.reading() as session:
        return known_listing(farm, session, name)


def recall_of(farm: Farm, filename: str) -> str:
    """Why the wheel of this name is recalled. Empty if it is not, or there is no such wheel."""
    with farm.database.reading() as session:
        row = session.get(WheelRow, row_name(filename))
    if not (row and (farm.upstream or row.recall_reason)):
        return ""
    wheels = listing_despite_outage(farm, row.project, filename).wheels
    return next(
        (w.reason for w in wheels if w.row.filename == filename and w.state == "recalled"), ""
    )
