"""The farm's own wheels for requirements with private names, which no public index may meet."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import lru_cache

from packaging.markers import UndefinedComparison, UndefinedEnvironmentName
from packaging.metadata import parse_email
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from sqlalchemy import select
from sqlalchemy.orm import Session

from allwheel._api.index import ChoiceQuery
from allwheel._model.target import Target
from allwheel_service import names
from allwheel_service.db.models import (
    IS_PUBLISHED,
    BuildRow,
    NameRow,
    OriginRow,
    ProjectRow,
    WheelRow,
)
from allwheel_service.farm import Farm
from allwheel_service.index.choosing import choices
from allwheel_service.index.listing import Listing, known_listing
from allwheel_service.store import Store


def is_rebuild(session: Session, build: BuildRow) -> bool:
    """Whether it is of a published release. A build by name is given its name and version."""
    origin = session.get(OriginRow, (build.project or "", build.source_sha256))
    if origin:
        return origin.is_upstream
    has_reference = any(job.reference_sha256 for job in build.jobs)
    return has_reference or build.options.keys() >= {"name", "version"}


def parsed(texts: Iterable[str]) -> list[Requirement]:
    """Those that are requirements, and do not say where their package is."""
    requirements = []
    for text in texts:
        with suppress(InvalidRequirement):
            requirements.append(Requirement(text))
    return [each for each in requirements if not each.url]


@lru_cache(maxsize=1024)
def _requirements_in(store: Store, metadata_sha256: str) -> list[Requirement]:
    return parsed(parse_email(store.read(metadata_sha256))[0].get("requires_dist", []))


def needs_of(
    farm: Farm, wheel: WheelRow, targets: Sequence[Target], extras: Iterable[str] = ()
) -> list[Requirement]:
    """What a wheel requires on any of the targets."""
    environments = [
        {**environment, "extra": extra}
        for target in targets
        for environment in target.marker_environments()
        for extra in ("", *extras)
    ]

    def applies(requirement: Requirement) -> bool:
        with suppress(UndefinedComparison, UndefinedEnvironmentName):
            return not requirement.marker or any(map(requirement.marker.evaluate, environments))
        return True

    return list(filter(applies, _requirements_in(farm.store, wheel.metadata_sha256)))


def private_wheels(
    farm: Farm,
    session: Session,
    project: str | None,
    requirements: Iterable[Requirement],
    targets: Sequence[Target],
    may_read: Callable[[str], bool],
) -> dict[str, WheelRow | None]:
    """A wheel for each private name that `project` needs, also through other private ones.

    None where there is no wheel to give. It never backtracks: the installer finds any conflict.
    """
    known = set(session.scalars(select(ProjectRow.name).union(select(NameRow.name))))
    asked: dict[str, set[Requirement]] = defaultdict(set)
    found: dict[str, WheelRow | None] = {}
    waiting = list(requirements)
    while waiting:
        requirement = waiting.pop()
        name = canonicalize_name(requirement.name)
        if name == project or requirement in asked[name]:
            continue
        asked[name].add(requirement)
        if (name in known or names.is_reserved(farm, name)) and _is_private(farm, session, name):
            listing = known_listing(farm, session, name)
            found[name] = wheel = _best(listing, asked[name], targets) if may_read(name) else None
            extras = {extra for each in asked[name] for extra in each.extras}
            waiting += needs_of(farm, wheel, targets, extras) if wheel else []
    return found


def _is_private(farm: Farm, session: Session, name: str) -> bool:
    if status := names.stored_status(farm, session, name):
        return status.private
    builds = select(BuildRow).join(WheelRow).where(WheelRow.project == name, IS_PUBLISHED)
    return not all(is_rebuild(session, build) for build in session.scalars(builds))


def _best(listing: Listing, asked: set[Requirement], targets: Sequence[Target]) -> WheelRow | None:
    """What pip takes of the newest version among those that meet the most requirements."""
    rows = {wheel.row.filename: wheel.row for wheel in listing.wheels}
    versions = sorted(
        {wheel.version for wheel in listing.wheels},
        key=lambda version: (
            sum(each.specifier.contains(version, prereleases=True) for each in asked),
            not version.is_prerelease,
            version,
        ),
        reverse=True,
    )
    pins = (ChoiceQuery(version=str(version)) for version in versions)
    taken = (choice for pin in pins for choice in choices(listing, targets, pin))
    return next((rows[each.filename or ""] for each in taken if each.code == "ours"), None)
