"""What the list of projects and a project's page show."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from packaging.version import Version
from sqlalchemy import select

from allwheel._client.versions import latest, pinned
from allwheel_service.dashboard.follow_pages import about_project
from allwheel_service.dashboard.installing import install_lines
from allwheel_service.farm import Farm
from allwheel_service.models import BuildRow, WheelRow
from allwheel_service.reports import stored_summary, summaries_of_build, was_slower
from allwheel_service.rows import published_wheels
from allwheel_service.views import Views

_PROJECTS_PER_PAGE = 100


@dataclass(frozen=True)
class Release:
    version: str
    wheels: list[WheelRow]
    """Newest build first."""

    @property
    def offered(self) -> list[WheelRow]:
        return [wheel for wheel in self.wheels if wheel.yanked_reason is None]

    @property
    def is_prerelease(self) -> bool:
        return Version(self.version).is_prerelease


class Holdings:
    """One project's published wheels."""

    def __init__(self, wheels: Iterable[WheelRow]) -> None:
        self.wheels = sorted(wheels, key=lambda wheel: (Version(wheel.version), wheel.build_id), reverse=True)
        versions: dict[str, list[WheelRow]] = {}
        for wheel in self.wheels:
            versions.setdefault(wheel.version, []).append(wheel)
        self.releases = {version: Release(version, files) for version, files in versions.items()}
        self.latest = self.releases.get(latest({key: bool(each.offered) for key, each in self.releases.items()}) or "")

    @property
    def published_at(self) -> datetime:
        return datetime.fromtimestamp(max(wheel.published_at or 0 for wheel in self.wheels), UTC)

    def pinned_with(self, version: str) -> list[str]:
        """The other versions that a pin of this one takes."""
        return [other for other in self.releases if "+" in other and other != version and other in pinned(version)]


def read_list(farm: Farm, views: Views, after: str) -> dict[str, Any]:
    page = views.projects(after=after, limit=_PROJECTS_PER_PAGE)
    wheels: dict[str, list[WheelRow]] = {project.name: [] for project in page.items}
    published = select(WheelRow).where(WheelRow.project.in_(wheels), WheelRow.published_at.is_not(None))
    for wheel in views.session.scalars(published):
        wheels[wheel.project].append(wheel)
    projects = {name: Holdings(files) for name, files in wheels.items()}
    newest = {name: each.latest.offered[0].build_id for name, each in projects.items() if each.latest}
    builds = {name: views.session.get_one(BuildRow, number) for name, number in newest.items()}
    return {
        "projects": projects,
        "summaries": {name: summaries_of_build(farm, build) for name, build in builds.items()},
        "has_upstream": bool(farm.upstream),
        "next": page.next,
        "is_first_page": not after,
    }


def read_one(farm: Farm, views: Views, project: str) -> dict[str, Any]:
    held = Holdings(published_wheels(views.session, project))
    files = {version: list(map(views.wheel, each.wheels)) for version, each in held.releases.items()}
    unyanked = (row for each in held.releases.values() for row in reversed(each.offered))
    offered = {row.version: row for row in unyanked if not was_slower(farm, row)}
    return {
        "project": project,
        "held": held,
        "upstream": about_project(farm, views, project),
        "files": files,
        "install_lines": {version: install_lines(farm, views, views.wheel(row)) for version, row in offered.items()},
        "summaries": {row.filename: stored_summary(farm, row.report_sha256) for row in held.wheels},
    }
