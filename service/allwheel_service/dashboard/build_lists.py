"""What the list of builds and a group's page show."""

from collections import Counter
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any, get_args

from sqlalchemy import select
from sqlalchemy.orm import Session

from allwheel._api.builds import Build, LeftOut, State
from allwheel._driver.protocol import KEEP_PUBLISHED, NO_EXTENSION
from allwheel._model.verdict import Summary
from allwheel_service.builds.reports import summaries_of_build
from allwheel_service.db.models import BuildRow, JobRow
from allwheel_service.db.rows import build_row, group_row
from allwheel_service.views import Views

_BUILDS_PER_PAGE = 25
_MOST_URGENT_FIRST = (
    "failed",
    "cancelled",
    "running",
    "queued",
    "built",
    "kept as published",
    "skipped",
)
_RESULTS_BY_CODE = {NO_EXTENSION: "skipped", KEEP_PUBLISHED: "kept as published"}
# As the command's summary has them.
_WORDS = {"succeeded": "built", "kept": "kept as published"}


class _GroupOverview:
    """A group without its builds' details, since a list may have many groups."""

    def __init__(self, session: Session, group_id: str) -> None:
        row = group_row(session, group_id)
        self.id, self.name, self.not_sent = row.id, row.name, row.not_sent
        self.sent_at = datetime.fromtimestamp(row.sent_at, UTC)
        states = session.execute(
            select(BuildRow.id, BuildRow.state).where(BuildRow.id.in_(row.build_ids))
        )
        self.results: dict[int, str] = {key: _WORDS.get(state, state) for key, state in states}
        failed = select(JobRow.build_id, JobRow.failure).where(
            JobRow.build_id.in_(row.build_ids), JobRow.state == "failed"
        )
        for number, failure in session.execute(failed):
            if failure and failure.get("code") in _RESULTS_BY_CODE:
                self.results[number] = _RESULTS_BY_CODE[failure["code"]]
        left_out = list(map(LeftOut.model_validate, row.left_out))
        self.skipped = [each for each in left_out if not each.build_id]
        self.reasons = {each.build_id: each.reason for each in left_out}
        # A retry has another number, so it is not bound by what became of the first build.
        said = {each.build_id: _WORDS.get(each.result, each.result) for each in left_out}
        self.results = {key: said.get(str(key), result) for key, result in self.results.items()}
        counts = Counter(self.results.values()) + Counter(
            failed=len(row.not_sent), skipped=row.skipped
        )
        self.tally = {result: counts[result] for result in _MOST_URGENT_FIRST if counts[result]}


def read_list(views: Views, project: str, exact: bool, state: str, after: str) -> dict[str, Any]:
    """The values of the list of builds. Unless it is filtered, a group has one row."""
    is_filtered = bool(project or state)
    name = {"project" if exact else "search": project}
    page = views.builds(
        **name, state=state, after=after, limit=_BUILDS_PER_PAGE, one_per_group=not is_filtered
    )
    groups = {
        each.id: _GroupOverview(views.session, each.group_id)
        for each in page.items
        if each.group_id and not is_filtered
    }
    return {
        "page": page,
        "summaries": _summaries(views, page.items),
        "groups": groups,
        "filters": {"project": project, "exact": int(exact), "state": state},
        "is_first_page": not after,
        "states": get_args(State),
        "has_worker": bool(views.fleet.online),
        "has_upstream": bool(views.farm.upstream),
    }


def read_group(views: Views, group_id: str) -> dict[str, Any]:
    """The values of a group's page."""
    group, builds = _GroupOverview(views.session, group_id), views.group(group_id).builds
    rows = [(build, group.results.get(int(build.id), "queued")) for build in builds]
    return {
        "group": group,
        "rows": sorted(rows, key=lambda row: (_MOST_URGENT_FIRST.index(row[1]), row[0].title)),
        "summaries": _summaries(views, builds),
        "has_worker": bool(views.fleet.online),
    }


def _summaries(views: Views, builds: Iterable[Build]) -> dict[str, list[Summary]]:
    return {
        each.id: summaries_of_build(views.farm, build_row(views.session, each.id))
        for each in builds
    }
