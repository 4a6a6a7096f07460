"""Starts, changes and stops a follow."""

import math
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from packaging.specifiers import SpecifierSet
from sqlalchemy import delete, select, update

from allwheel._errors import InputError
from allwheel._fetch.pages import ProjectPage, Release
from allwheel._model.options import check_given
from allwheel._source.packing.workloads import workload_name
from allwheel_service.auth.tokens import Caller
from allwheel_service.builds import intake, releases
from allwheel_service.builds.inputs import Input, check_workload
from allwheel_service.db.models import (
    IS_PUBLISHED,
    BuildRow,
    FollowedReleaseRow,
    FollowRow,
    WheelRow,
)
from allwheel_service.db.rows import follow_row, row_name
from allwheel_service.errors import ApiError, not_found
from allwheel_service.farm import Farm
from allwheel_service.follows import advising, checking

# Whoever accepted a finding had read it, and a later release can have another under the same code.
_ACCEPTING = ("accept", "accept-loss", "accept-failure")
# A fetched release's must-contain and tools-date come from its own published wheel, and its pins
# from one lock.
OF_ONE_BUILD = ("name", "version", "must-contain", "tools-date", "pins", "rebuild", *_ACCEPTING)


@dataclass(frozen=True)
class BuildTemplate:
    """The options and the workload that each release is built with."""

    options: dict[str, Any]
    workload: Input | None = None

    @classmethod
    def like(cls, build: BuildRow, name: str) -> Self:
        """The template of an earlier build, without the options that suit only its release."""
        if build.project != name:
            raise InputError(f"Build {build.id} is not of {name}. Name one that is.")
        options = {key: value for key, value in build.options.items() if key not in OF_ONE_BUILD}
        return cls(options, Input.workload_of(build))


def follow(
    farm: Farm,
    caller: Caller,
    name: str,
    template: BuildTemplate | None,
    also: SpecifierSet,
    delay_hours: float | None,
    *,
    unless_keep: bool = False,
) -> None:
    """Starts or changes a follow, and starts its first builds.

    A template or delay that is None stays as it is. `also` names one more release to build.
    """
    _check_owner(caller, name)
    template = template or _first_template(farm, name)
    template = template and _checked(farm, template)
    page = releases.mixed_page(farm, name)
    if template and template.workload:
        template.workload.keep(farm.store)
    elif unless_keep:
        advising.refuse_if_kept(farm, page, also, template.options if template else {})
    now = time.time()
    with checking.lock_of(farm, name):
        with farm.database.writing() as session:
            row = session.get(FollowRow, name) or FollowRow(
                name=name, options={}, known_versions=list(map(str, page.releases)), created_at=now
            )
            row.token_id, row.due_at = caller.token_id, now
            row.delay_hours = row.delay_hours if delay_hours is None else delay_hours
            has_changed = bool(template and _store_template(row, template))
            session.add(row)
            session.flush()
            unbuilt = (FollowedReleaseRow.project == name) & FollowedReleaseRow.build_id.is_(None)
            session.execute(
                update(FollowedReleaseRow)
                .where(unbuilt)
                .values(state="waiting", attempts=0, retry_at=0)
            )
            for release, is_pinned in _first_releases(farm, row, page, also):
                earlier = session.get(FollowedReleaseRow, (name, release.version))
                if has_changed or not (earlier and earlier.build_id):
                    seen_at = earlier.seen_at if earlier else now
                    session.merge(_unbuilt(name, release, seen_at, is_pinned=is_pinned))
        checking.check(farm, name, now, page)


def _check_owner(caller: Caller, name: str) -> None:
    """A follow goes on running its owner's commands, so it must not outlive that token."""
    caller.check_project(name)
    if caller.minted_sha256:
        message = "A CI job's short-lived token cannot own a follow. Use a stored upload token."
        raise ApiError(403, "forbidden", message)


def _first_template(farm: Farm, name: str) -> BuildTemplate | None:
    """A new follow goes on from the last published build, so that its wheels are tested alike."""
    published = select(BuildRow).join(WheelRow).where(WheelRow.project == name, IS_PUBLISHED)
    with farm.database.reading() as session:
        last = session.scalar(published.order_by(BuildRow.id.desc()).limit(1))
        return BuildTemplate.like(last, name) if last and not session.get(FollowRow, name) else None


def change_options(farm: Farm, caller: Caller, name: str, changes: Mapping[str, Any]) -> None:
    """Changes some of a follow's options, for the builds that have not started."""
    _check_owner(caller, name)
    with checking.lock_of(farm, name):
        with farm.database.reading() as session:
            row = follow_row(session, name)
        workload = None if "workload" in changes else Input.workload_of(row)
        options = intake.with_changes(row.options, changes)
        _store_template(row, _checked(farm, BuildTemplate(options, workload)))
        row.token_id = caller.token_id
        with farm.database.writing() as session:
            session.merge(row)


def dismiss(farm: Farm, caller: Caller, name: str, version: str) -> None:
    """Gives up one release of a follow."""
    caller.check_project(name)
    with checking.lock_of(farm, name), farm.database.writing() as session:
        row = session.get(FollowedReleaseRow, (name, row_name(version)))
        if not row:
            raise not_found(f"followed release {version!r}", "The follow lists its releases.")
        row.state, row.reason, row.retry_at = "skipped", f"Dismissed by {caller.name}.", math.inf


def _unbuilt(name: str, release: Release, seen_at: float, *, is_pinned: bool) -> FollowedReleaseRow:
    """A release's row with every column set, so that merging it starts the release afresh."""

    return FollowedReleaseRow(
        project=name,
        version=release.version,
        seen_at=seen_at,
        is_pinned=is_pinned,
        state="waiting",
        reason="",
        attempts=0,
        retry_at=0,
        build_id=None,
    )


def _checked(farm: Farm, template: BuildTemplate) -> BuildTemplate:
    options = check_given(template.options)
    releases.check_options(options)
    if workload := template.workload:
        options["workload"] = workload_name(workload.filename)
        if workload.incoming:
            check_workload(workload, farm.store, farm.settings.source_limits)
        elif not workload.is_still_there(farm.store):
            message = (
                f"The workload {workload.filename} has expired. Send it with 'allwheel follow'."
            )
            raise ApiError(410, "expired", message)
    return BuildTemplate(options, template.workload)


def _store_template(row: FollowRow, template: BuildTemplate) -> bool:
    """Gives the follow this template. Returns whether it differs from the one before."""
    before, workload = (row.options, row.workload_sha256), template.workload
    row.options = template.options
    row.workload_filename, row.workload_sha256 = (
        (workload.filename, workload.sha256) if workload else (None, None)
    )
    return before != (row.options, row.workload_sha256)


def _first_releases(
    farm: Farm, row: FollowRow, page: ProjectPage, also: SpecifierSet
) -> list[tuple[Release, bool]]:
    """The newest release and the one that was asked for, each with whether it is pinned.

    Refuses a project of which neither can be built.
    """
    pythons = checking.pythons_of(farm, row)
    newest, asked = (
        releases.choose_release(page, wanted, pythons) for wanted in (SpecifierSet(), also)
    )
    try:
        releases.source_of(row.name, asked)
    except ApiError:
        releases.source_of(row.name, newest)
    return [(newest, False), *([] if asked is newest else [(asked, True)])]


def stop(farm: Farm, caller: Caller, name: str) -> None:
    """Ends a follow. Its wheels stay, and its unfinished builds go on."""
    caller.check_project(name)
    with farm.database.reading() as session:
        follow_row(session, name)
    with checking.lock_of(farm, name), farm.database.writing() as session:
        session.execute(delete(FollowedReleaseRow).where(FollowedReleaseRow.project == name))
        session.execute(delete(FollowRow).where(FollowRow.name == name))
