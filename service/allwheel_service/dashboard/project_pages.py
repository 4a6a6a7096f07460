"""What the list of projects and a project's page show."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any

from packaging.version import Version
from sqlalchemy import case, func, select
from sqlalchemy.orm import selectinload

from allwheel_service.builds.reports import stored_summary, summaries_of_build
from allwheel_service.dashboard.follow_pages import about_project, in_index
from allwheel_service.db.models import IS_PUBLISHED, BuildRow, WheelRow
from allwheel_service.index.installing import install_lines
from allwheel_service.index.listing import Listing, OurWheel
from allwheel_service.views import Views

_PROJECTS_PER_PAGE = 100
_VERSIONS_PER_PAGE = 20
_NEVER = datetime.fromtimestamp(0, UTC)


@dataclass
class _ProjectTotals:
    """One project's row in the list, which reads no wheel's own row."""

    files: int = 0
    published_at: datetime = _NEVER
    builds: dict[Version, int] = field(default_factory=dict)
    """For each version, the newest with a file that is not yanked or recalled, or else 0."""

    @property
    def highest(self) -> Version | None:
        return max(filter(self.builds.get, self.builds), default=None)


def read_list(views: Views, after: str) -> dict[str, Any]:
    """The values of the list of projects."""
    page = views.projects(after=after, limit=_PROJECTS_PER_PAGE)
    projects = {project.name: _ProjectTotals() for project in page.items}
    is_good = WheelRow.yanked_reason.is_(None) & (
        WheelRow.recall_reason.is_(None) | WheelRow.is_restored
    )
    versions = (
        select(
            WheelRow.project,
            WheelRow.version,
            func.count(),
            func.max(WheelRow.published_at),
            func.max(case((is_good, WheelRow.build_id), else_=0)),
        )
        .where(WheelRow.project.in_(projects), IS_PUBLISHED)
        .group_by(WheelRow.project, WheelRow.version)
    )
    for name, version, files, at, build in views.session.execute(versions):
        totals = projects[name]
        totals.files += files
        totals.published_at = max(totals.published_at, datetime.fromtimestamp(at or 0, UTC))
        totals.builds[Version(version)] = max(build, totals.builds.get(Version(version), 0))
    newest = [each.builds[picked] for each in projects.values() if (picked := each.highest)]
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


def read_one(views: Views, project: str, start: int) -> dict[str, Any]:
    """The values of a project's page, which leaves out the `start` highest versions."""
    values = in_index(views, project)
    by_version: dict[Version, list[OurWheel]] = defaultdict(list)
    for wheel in reversed(values["listing"].wheels):
        by_version[wheel.version].append(wheel)
    versions, end = sorted(by_version, reverse=True), start + _VERSIONS_PER_PAGE
    return {
        **values,
        "project": project,
        "upstream": about_project(views, project),
        "cards": [
            _card(views, replace(values["listing"], wheels=by_version[version]), versions)
            for version in versions[start:end]
        ],
        "start": start,
        "next": end if end < len(versions) else None,
    }


def _card(views: Views, listing: Listing, versions: list[Version]) -> dict[str, Any]:
    """The values for the listing of one version, in any spelling, among all of the `versions`."""
    version, rows = listing.wheels[0].version, [each.row for each in listing.wheels]
    linked = (row for spelling in {row.version for row in rows} for row in listing.linked(spelling))
    newest = max(linked, key=WheelRow.sort_key, default=None)
    # The list of files tells of a stored recall itself.
    unexplained = [w for w in listing.wheels if w.state != "recalled" or not w.row.recall_reason]
    return {
        "version": version,
        "local_versions": [v for v in versions if v.local and Version(v.public) == version],
        "files": list(map(views.wheel, rows)),
        "can_restore": any(row.own_yank_reason is None for row in rows),
        "notes": replace(listing, wheels=unexplained).notes,
        "install_lines": newest and install_lines(views, views.wheel(newest)),
        "summaries": {row.filename: stored_summary(views.farm, row.report_sha256) for row in rows},
    }
