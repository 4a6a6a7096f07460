"""Hides other projects' rows from a token that is limited to projects.

Every query of the reader's session gets the condition, so no route or page needs its own.
"""

from sqlalchemy import event, func, select
from sqlalchemy.orm import ORMExecuteState, Session, with_loader_criteria

from allwheel_service.auth.tokens import Caller
from allwheel_service.db import models
from allwheel_service.db.models import BuildRow


def limit_to_projects(session: Session, reader: Caller) -> None:
    names = reader.projects
    is_own_build = func.coalesce(BuildRow.project, BuildRow.likely_project).in_(names)
    # Events and followed releases are reached only through their job or follow.
    visible = {
        BuildRow: is_own_build,
        models.JobRow: models.JobRow.build_id.in_(select(BuildRow.id).where(is_own_build)),
        models.WheelRow: models.WheelRow.project.in_(names),
        models.ProjectRow: models.ProjectRow.name.in_(names),
        models.FollowRow: models.FollowRow.name.in_(names),
        models.WantedRow: models.WantedRow.name.in_(names),
        # A group names every package of its file.
        models.GroupRow: models.GroupRow.token_id == reader.token_id,
    }
    criteria = [with_loader_criteria(*each) for each in visible.items()]

    @event.listens_for(session, "do_orm_execute")
    def add_criteria(query: ORMExecuteState) -> None:
        query.statement = query.statement.options(*criteria)
