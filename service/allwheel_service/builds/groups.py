"""The builds of one requirements file, kept together."""

import time

from sqlalchemy import select
from sqlalchemy.orm import Session

from allwheel._api.builds import GroupRequest
from allwheel_service.auth.tokens import Caller
from allwheel_service.db.models import BuildRow, GroupRow
from allwheel_service.db.rows import build_row


def record(session: Session, caller: Caller, request: GroupRequest) -> GroupRow:
    """Stores a group, in place of the caller's earlier one with the same key."""
    sent = (build_row(session, each) for each in request.build_ids)
    builds = list(dict.fromkeys(_stand_in(session, build) for build in sent))
    for build in builds:
        caller.check_project(build.known_project)
    earlier = select(GroupRow).where(
        GroupRow.token_id == caller.token_id, GroupRow.key == request.key
    )
    group = session.scalar(earlier) or GroupRow(token_id=caller.token_id, key=request.key)
    group.name, group.sent_at = request.name, time.time()
    group.build_ids = [each.id for each in builds]
    group.not_sent, group.skipped = request.not_sent, request.skipped
    group.left_out = [each.model_dump() for each in request.left_out]
    session.add(group)
    session.flush()
    for build in builds:
        build.group_id = group.id
    return group


def _stand_in(session: Session, build: BuildRow) -> BuildRow:
    """The build or, if it gave no wheel, the retry that has taken its place meanwhile."""
    retries = select(BuildRow).filter_by(retry_of=build.id, group_id=build.group_id)
    retry = build.state != "succeeded" and session.scalar(retries.where(BuildRow.id > build.id))
    return _stand_in(session, retry) if retry else build


def take_place(session: Session, build: BuildRow, earlier: BuildRow) -> None:
    """A retry stands for the earlier build in that one's group."""
    group = session.get(GroupRow, earlier.group_id) if earlier.group_id else None
    if group and earlier.id in group.build_ids:
        group.build_ids = [build.id if each == earlier.id else each for each in group.build_ids]
        build.group_id = group.id
