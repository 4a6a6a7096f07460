"""What the list of projects and a project's page show."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from packaging.version import Version
from sqlalchemy import case, func, select
from sqlalchemy.orm import selectinload

from allwheel._api.versions import latest, pinned
from allwheel_service.builds.reports import gives_way, stored_summary, summaries_of_build
from allwheel_service.dashboard.follow_pages import about_project
from allwheel_service.dashboard.installing import install_lines
from allwheel_service.db.models import IS_PUBLISHED, BuildRow, WheelRow
from allwheel_service.db.rows import published_wheels
from allwheel_service.views import Views

_PROJECTS_PER_PAGE = 100
_NEVER = datetime.fromtimestamp(0, UTC)


@dataclass(frozen=True)
class VersionWheels:
    """One version's published wheels."""

    version: str
    wheels: list[WheelRow]
    """Newest build first."""

    @property
    def offered(self) -> list[WheelRow]:
        return [wheel for wheel in self.wheels if wheel.yanked_reason is None]

    @property
    def is_prerelease(self) -> bool:
        return Version(self.version).is_prerelease


class ProjectWheels:
    """One project's published wheels by version, highest first."""

    def __init__(self, wheels: Iterable[WheelRow]) -> None:
        self.wheels = sorted(
            wheels, key=lambda wheel: (Version(wheel.version), wheel.build_id), reverse=True
        )
        versions: dict[str, list[WheelRow]] = {}
        for wheel in self.wheels:
            versions.setdefault(wheel.version, []).append(wheel)
        self.releases = {
            version: VersionWheels(version, files) for version, files in versions.items()
        }
        self.latest = self.releases.get(
            latest({key: bool(each.offered) for key, each in self.releases.items()}) or ""
        )

    def pinned_with(self, version: str) -> list[str]:
        """The other versions that a pin of this one takes."""
        return [
            other
            for other in self.releases
            if "+" in other and other != version and other in pinned(version)
        ]


@dataclass
class _ProjectTotals:
    """One project's row in the list, which reads no wheel's own row."""

    files: int = 0
    published_at: datetime = _NEVER
    builds: dict[str, int | None] = field(default_factory=dict)
    """For each version, the newest with a file that is not yanked."""

    @property
    def latest(self) -> str | None:
        return latest({version: bool(build) for version, build in self.builds.items()})


def read_list(views: Views, after: str) -> dict[str, Any]:
    """The values of the list of projects."""
    page = views.projects(after=after, limit=_PROJECTS_PER_PAGE)
    projects = {project.name: _ProjectTotals() for project in page.items}
    newest_offered = func.max(case((WheelRow.yanked_reason.is_(None), WheelRow.build_id)))
    versions = (
        select(
            WheelRow.project,
            WheelRow.version,
            func.count(),
            func.max(WheelRow.published_at),
            newest_offered,
        )
        .where(WheelRow.project.in_(projects), IS_PUBLISHED)
        .group_by(WheelRow.project, WheelRow.version)
    )
    for name, version, files, at, build in views.session.execute(versions):
        totals = projects[name]
        totals.files += files
        totals.published_at = max(totals.published_at, datetime.fromtimestamp(at or 0, UTC))
        totals.builds[version] = build
    newest = [each.builds[picked] for each in projects.values() if (picked := each.latest)]
    builds = views.session.scalars(
        select(BuildRow).where(BuildRow.id.in_(newest)).options(selectinload(BuildRow.jobs))
    )
    return {
        "projects": projects,
        "summaries": {build.project: summaries_of_build(views.farm, build) for build in builds},
        "has_upstream": bool(views.farm.upstream),
        "next": page.next,
        "is_first_page": not after,
    }


def read_one(views: Views, project: str) -> dict[str, Any]:
    """The values of a project's page."""
    wheels = ProjectWheels(published_wheels(views.session, project))
    files = {
        version: list(map(views.wheel, each.wheels)) for version, each in wheels.releases.items()
    }
    unyanked = (row for each in wheels.releases.values() for row in reversed(each.offered))
    offered = {row.version: row for row in unyanked if not gives_way(views.farm, row)}
    return {
        "project": project,
        "wheels": wheels,
        "upstream": about_project(views, project),
        "files": files,
        "install_lines": {
            version: install_lines(views, views.wheel(row)) for version, row in offered.items()
        },
        "summaries": {
            row.filename: stored_summary(views.farm, row.report_sha256) for row in wheels.wheels
        },
    }
