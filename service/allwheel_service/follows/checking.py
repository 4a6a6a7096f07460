"""Looks for a followed project's new releases, and starts each one's build once."""

import logging
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import partial
from http import HTTPStatus

from packaging.specifiers import SpecifierSet
from packaging.version import Version
from sqlalchemy import select
from sqlalchemy.orm import Session

from allwheel._errors import InputError
from allwheel._fetch.pages import ProjectPage, Release
from allwheel._model.target import ANY_LIBC_MINOR, Target
from allwheel_service.auth.tokens import Caller, caller_of
from allwheel_service.builds import intake, releases
from allwheel_service.builds.inputs import Input
from allwheel_service.db.models import FollowedReleaseRow, FollowRow, TokenRow
from allwheel_service.errors import ApiError
from allwheel_service.farm import Farm

HOUR = 3600
# The wait doubles each time, so by default the attempts span ten hours.
MOST_ATTEMPTS = 8
_PAUSED = "This follow's token is {}, so nothing is built. Follow it again to go on."
# Each lock takes one of 14 connections, and the scheduler must always get one.
_AT_ONCE = threading.Semaphore(10)

_log = logging.getLogger("allwheel.follows")


@contextmanager
def lock_of(farm: Farm, name: str, *, wait: bool = True) -> Iterator[bool]:
    """Holds a follow's lock, since a transaction cannot be held while a release is downloaded."""
    with _AT_ONCE, farm.database.locks.holding(f"follow {name}", wait=wait) as is_held:
        yield is_held


def check_due(farm: Farm, now: float) -> None:
    """Checks each follow whose turn has come."""
    due = select(FollowRow.name).where(FollowRow.due_at <= now).order_by(FollowRow.due_at)
    with farm.database.reading() as session:
        names = session.scalars(due).all()
    for name in names:
        with lock_of(farm, name, wait=False) as is_held:
            with farm.database.reading() as session:
                # Another service may have got there first.
                is_due = is_held and session.scalar(due.where(FollowRow.name == name))
            if is_due:
                check(farm, name, now)


def check(farm: Farm, name: str, now: float, page: ProjectPage | None = None) -> None:
    """Notes a follow's new releases, and starts the builds that are ready.

    The caller holds the name's lock.
    """
    with farm.database.writing() as session:
        if not (follow := session.get(FollowRow, name)):
            return
        # First, so that whatever goes wrong, the others get their turn.
        follow.due_at = now + farm.settings.follow_seconds
        token = session.get_one(TokenRow, follow.token_id)
    problem = None if token.state == "active" else _PAUSED.format(token.state)
    try:
        page = None if problem else page or releases.mixed_page(farm, name)
    except ApiError as error:
        problem = str(error)
    with farm.database.writing() as session:
        follow = session.get_one(FollowRow, name)
        follow.problem = problem
        if not page:
            return
        follow.checked_at, follow.page_digest = now, page.digest
        unbuilt = _note_new_releases(farm, session, follow, page, now)
    for row in unbuilt:
        _start_if_ready(farm, caller_of(token), follow, page, row, now)
        with farm.database.writing() as session:
            session.merge(row)


def pythons_of(farm: Farm, follow: FollowRow) -> Sequence[str]:
    return list(follow.options.get("python") or farm.settings.pythons)


def delay_hours_of(farm: Farm, follow: FollowRow) -> float:
    return farm.settings.follow_delay_hours if follow.delay_hours is None else follow.delay_hours


def _note_new_releases(
    farm: Farm, session: Session, follow: FollowRow, page: ProjectPage, now: float
) -> list[FollowedReleaseRow]:
    """Adds a row for each new release. Returns all that may still be built, newest first."""
    known = set(map(Version, follow.known_versions))
    new = [
        each
        for version, each in page.releases.items()
        if version not in known and not version.is_prerelease
    ]
    # A mirror that catches up shows old releases for the first time.
    wanted = [each for each in new if (each.files[0].uploaded_at or now) >= follow.created_at]
    with suppress(InputError):
        # After a yank, installers go back to an older one.
        wanted.append(releases.choose_release(page, SpecifierSet(), pythons_of(farm, follow)))
    for release in wanted:
        if not session.get(FollowedReleaseRow, (follow.name, release.version)):
            session.add(
                FollowedReleaseRow(project=follow.name, version=release.version, seen_at=now)
            )
    of_follow = select(FollowedReleaseRow).where(FollowedReleaseRow.project == follow.name)
    unbuilt = of_follow.where(
        FollowedReleaseRow.state.in_(("waiting", "skipped")), FollowedReleaseRow.retry_at <= now
    )
    return sorted(session.scalars(unbuilt), key=lambda row: Version(row.version), reverse=True)


def _start_if_ready(
    farm: Farm,
    caller: Caller,
    follow: FollowRow,
    page: ProjectPage,
    row: FollowedReleaseRow,
    now: float,
) -> None:
    """Starts a release's build, or notes in its row why it is skipped or waits."""
    release = page.releases.get(Version(row.version))
    if not release:
        row.state, row.reason = "skipped", "The upstream no longer has it."
    elif reason := _reason_to_skip(farm, follow, release, row):
        row.state, row.reason = "skipped", reason
    elif reason := _reason_to_wait(farm, follow, page, release, _released_at(release, row), now):
        row.state, row.reason = "waiting", reason
    else:
        _start(farm, caller, follow, release, row, now)


def _reason_to_skip(
    farm: Farm, follow: FollowRow, release: Release, row: FollowedReleaseRow
) -> str:
    if release.is_yanked and not row.is_pinned:
        return "The upstream has yanked it."
    if not releases.supports(release, pythons := pythons_of(farm, follow)):
        return f"It does not support Python {', '.join(pythons)}."
    try:
        releases.source_of(follow.name, release)
    except ApiError as error:
        return str(error)
    return ""


def _released_at(release: Release, row: FollowedReleaseRow) -> float:
    return min((release.sdist and release.sdist.uploaded_at) or row.seen_at, row.seen_at)


def _reason_to_wait(
    farm: Farm,
    follow: FollowRow,
    page: ProjectPage,
    release: Release,
    released_at: float,
    now: float,
) -> str:
    hours = delay_hours_of(farm, follow)
    if hours and now < released_at + hours * HOUR:
        return f"It is held back until {_as_utc(released_at + hours * HOUR)}."
    if now < released_at + HOUR and _lacks_usual_wheel(farm, follow, page, release):
        return (
            f"It waits until {_as_utc(released_at + HOUR)} for the published wheel to compare ours"
            " with."
        )
    return ""


def _as_utc(moment: float) -> str:
    return f"{datetime.fromtimestamp(moment, UTC):%Y-%m-%d %H:%M} UTC"


def _lacks_usual_wheel(farm: Farm, follow: FollowRow, page: ProjectPage, release: Release) -> bool:
    """Whether the release lacks a wheel for a target that the one before had one for.

    A release's files arrive one by one, and often the source comes first.
    """
    earlier = [
        each for version, each in page.releases.items() if version < Version(release.version)
    ]
    archs = follow.options.get("archs") or intake.terms(farm).archs

    def covered(each: Release) -> set[Target]:
        wheels = [wheel.filename for wheel in each.wheels]
        targets = (Target(python, arch) for python in pythons_of(farm, follow) for arch in archs)
        return {
            target
            for target in targets
            if releases.supports(release, [target.python])
            and target.installable(wheels, ANY_LIBC_MINOR)
        }

    return bool(earlier and covered(earlier[-1]) - covered(release))


def _start(
    farm: Farm,
    caller: Caller,
    follow: FollowRow,
    release: Release,
    row: FollowedReleaseRow,
    now: float,
) -> None:
    fail = partial(_count_failure, farm, row, now)
    try:
        row.build_id = releases.build_release(
            farm, caller, follow.name, release, follow.options, Input.workload_of(follow)
        )
        row.state, row.reason = "started", ""
    except ApiError as error:
        if error.status == HTTPStatus.TOO_MANY_REQUESTS:
            row.state, row.reason = "waiting", str(error)
        else:
            fail(str(error), may_pass=error.status >= HTTPStatus.INTERNAL_SERVER_ERROR)
    except InputError as error:
        fail(str(error), may_pass=False)
    except Exception:
        _log.exception("The build of %s %s could not be started", row.project, row.version)
        fail("The service failed. Its log has the cause.", may_pass=True)


def _count_failure(
    farm: Farm, row: FollowedReleaseRow, now: float, reason: str, *, may_pass: bool
) -> None:
    """Notes a build that could not be started. One whose cause `may_pass` is tried again later."""
    row.retry_at = now + farm.settings.follow_seconds * 2**row.attempts
    row.attempts += 1
    if may_pass and row.attempts < MOST_ATTEMPTS:
        row.state, row.reason = (
            "waiting",
            f"Attempt {row.attempts} of {MOST_ATTEMPTS} failed. {reason}",
        )
    else:
        row.state, row.reason = "failed", f"{reason} To try once more, follow it again."
        _log.warning("%s %s is not built: %s", row.project, row.version, reason)
