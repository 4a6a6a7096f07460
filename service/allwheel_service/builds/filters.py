"""The conditions that a list of builds can have."""

from packaging.utils import canonicalize_name
from sqlalchemy import ColumnElement, false, func, select
from sqlalchemy.orm import aliased

from allwheel_service.db.models import BuildRow, JobRow


def of_project(project: str) -> ColumnElement[bool]:
    name = canonicalize_name(project) if project.isprintable() else ""
    return (BuildRow.project == name) | (
        BuildRow.project.is_(None) & (BuildRow.likely_project == name)
    )


def name_holds(text: str) -> ColumnElement[bool]:
    """A build of an unknown project goes by its file's name."""
    if not text.isprintable():
        return false()
    name = func.coalesce(BuildRow.project, BuildRow.likely_project)
    in_filename = name.is_(None) & BuildRow.source_filename.icontains(text, autoescape=True)
    return name.contains(canonicalize_name(text), autoescape=True) | in_filename


def alone_or_newest_of_group() -> ColumnElement[bool]:
    later = aliased(BuildRow)
    return (
        ~select(later.id)
        .where(later.group_id == BuildRow.group_id, later.id > BuildRow.id)
        .exists()
    )


def has_job_ready() -> ColumnElement[bool]:
    return BuildRow.id.in_(
        select(JobRow.build_id).where(JobRow.state == "queued", ~JobRow.held_back)
    )
