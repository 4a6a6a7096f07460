"""What the index lists for a project: our wheels and, for a mixed name, the upstream's files."""

import re
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any
from urllib.parse import quote

from packaging.version import Version
from sqlalchemy import select
from sqlalchemy.orm import Session

from allwheel._cpu.levels import ARCHS
from allwheel._driver.protocol import Finding
from allwheel._fetch.pages import ListedFile, ProjectPage, Release
from allwheel._model.target import ANY_LIBC_MINOR, Target, this_python
from allwheel_service import names
from allwheel_service.builds.reports import verdict_of_wheel
from allwheel_service.db.models import IS_PUBLISHED, BuildRow, OriginRow, WheelRow
from allwheel_service.errors import not_found
from allwheel_service.farm import Farm
from allwheel_service.upstream.cache import Upstream


@dataclass(frozen=True)
class OurWheel:
    """One of the farm's published wheels, with what the listing must know of its origin."""

    file: ListedFile
    version: str
    source_sha256: str
    source_was_upstream: bool
    base_sha256: str | None
    """Of the upstream's wheel that is its lowest level."""
    doubt: str
    """Why it must not take a published wheel's place. Empty if it may."""


@dataclass
class Listing:
    """What a project's page holds."""

    name: str
    upstream: ProjectPage | None = None
    own_files: list[ListedFile] = field(default_factory=list)
    own_versions: set[str] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)
    """Why installers take the upstream's file in place of one of ours."""
    found_hashes: dict[str, str] = field(default_factory=dict)
    """By name, the SHA-256 of upstream files whose page states none."""


def our_wheels(farm: Farm, session: Session, name: str) -> list[OurWheel]:
    """A project's published wheels, oldest build first."""
    upstreams = set(
        session.scalars(
            select(OriginRow.sha256).where(OriginRow.project == name, OriginRow.is_upstream)
        )
    )
    rows = session.execute(
        select(WheelRow, BuildRow.source_sha256, BuildRow.options)
        .join(BuildRow)
        .where(WheelRow.project == name, IS_PUBLISHED)
    )
    wheels = []
    for row, source, given in sorted(rows, key=lambda each: each[0].sort_key()):
        doubt = _doubt(farm, row, given, source_was_upstream=source in upstreams)
        base = row.base_sha256 if row.base_sha256 in upstreams else None
        wheels.append(OurWheel(_listed(row), row.version, source, source in upstreams, base, doubt))
    return wheels


def _doubt(farm: Farm, wheel: WheelRow, given: dict[str, Any], *, source_was_upstream: bool) -> str:
    """Why the wheel must not take a published one's place. Empty if it may."""
    # Without an upstream, only a reference shows that there is a published wheel.
    if not (farm.upstream or wheel.has_reference):
        return ""
    if verdict_of_wheel(farm, wheel) == "held":
        return "It is held, so it replaces no published wheel. Its build's page says why."
    # As after an upload of the upstream's source alone, or a build from before the upstream had a
    # wheel.
    uncompared = Finding(
        "reference-unusable",
        "",
        "It was never compared with the published wheel. Build it by name.",
    )
    is_accepted = any(map(uncompared.matches, given.get("accept", [])))
    return (
        uncompared.message
        if source_was_upstream and not (wheel.has_reference or is_accepted)
        else ""
    )


def _listed(wheel: WheelRow) -> ListedFile:
    return ListedFile(
        filename=wheel.filename,
        url=f"../../files/{quote(wheel.filename)}",
        hashes={"sha256": wheel.sha256},
        requires_python=wheel.requires_python,
        core_metadata={"sha256": wheel.metadata_sha256},
        size=wheel.size,
        upload_time=f"{datetime.fromtimestamp(wheel.published_at or 0, UTC):%Y-%m-%dT%H:%M:%S.%fZ}",
        yanked=wheel.yanked_reason or wheel.yanked_reason is not None,
    )


def listing_of(farm: Farm, name: str, *, takes_pinned_yanks: bool = False) -> Listing:
    """What the index lists for a project, asking the upstream if the name is mixed.

    `takes_pinned_yanks` is for an installer that can rank a yanked file like any other, as uv does.
    """
    # First, so that a wheel which makes the name private meanwhile is not listed beside the
    # upstream's files.
    with farm.database.reading() as session:
        wheels = our_wheels(farm, session, name)
    upstream = farm.upstream if farm.upstream and not names.status_of(farm, name).private else None
    listing = Listing(name, upstream.page(name) if upstream else None)
    if not (wheels or listing.upstream):
        place = "on this farm or in its upstream index" if upstream else "on this farm"
        raise not_found(f"wheel of {name!r} {place}", "Build one with 'allwheel submit'.")
    if upstream and listing.upstream:
        _find_hashes(listing, upstream, wheels)
    for wheel in wheels:
        if any(
            rival.filename not in listing.found_hashes
            for rival in _unhashed_rivals(listing.upstream, wheel)
        ):
            listing.notes.append(
                f"{wheel.file.filename} is left out until the upstream's files have been hashed."
            )
            continue
        file = _beside_upstream(listing, wheel) if upstream else wheel.file
        if file and not farm.upstream and wheel.doubt:
            # An installer may have the published wheel's index too.
            file = file.model_copy(update={"yanked": file.yanked or wheel.doubt})
        if file and not (
            takes_pinned_yanks and _yields_to_upstream(wheel, _release_of(listing.upstream, wheel))
        ):
            listing.own_files.append(file)
            listing.own_versions.add(wheel.version)
    return listing


def notes_on(farm: Farm, session: Session, page: ProjectPage) -> list[str]:
    """The notes that a listing would have, without a request to the upstream."""
    listing = Listing(page.name, page)
    for wheel in our_wheels(farm, session, page.name):
        _beside_upstream(listing, wheel)
    return listing.notes


def _release_of(page: ProjectPage | None, wheel: OurWheel) -> Release | None:
    """The upstream's release of the wheel's version, whatever its local part is."""
    return page.releases.get(Version(Version(wheel.version).public)) if page else None


def _unhashed_rivals(page: ProjectPage | None, wheel: OurWheel) -> list[ListedFile]:
    """The upstream's files without a stated hash that an installer could take in our wheel's place.

    With ours beside these, an installer could not tell which file a hashed lock means, and would
    take ours.
    """
    release = _release_of(page, wheel)
    if not release or all(file.sha256 for file in release.files):
        return []
    rivals = {name for ranking in _rankings(wheel, release) for name in ranking}
    may_be_taken = (
        file for file in release.files if file.filename in rivals or not _is_for_platform(file)
    )
    return [file for file in may_be_taken if not file.sha256]


def _is_for_platform(file: ListedFile) -> bool:
    return file.is_wheel and not file.filename.endswith("-any.whl")


def _find_hashes(listing: Listing, upstream: Upstream, wheels: list[OurWheel]) -> None:
    if files := [file for wheel in wheels for file in _unhashed_rivals(listing.upstream, wheel)]:
        listing.found_hashes = upstream.sha256_of(files)


def _beside_upstream(listing: Listing, wheel: OurWheel) -> ListedFile | None:
    """Our wheel as it is listed beside the upstream's files, if at all.

    Adds the notes that say why.
    """
    file, release = wheel.file, _release_of(listing.upstream, wheel)
    if listing.upstream and listing.upstream.file_named(file.filename):
        listing.notes.append(
            f"{file.filename} is not listed, as the upstream has a file of that name."
        )
        return None
    if not file.yanked and (reason := _reason_to_yank(wheel, release)):
        listing.notes.append(f"{file.filename} is listed as yanked. {reason}")
        file = file.model_copy(update={"yanked": reason})
    if release and not file.yanked:
        listing.notes += _outranking(wheel, release)
    source = (
        next((each for each in release.sdists if each.sha256 == wheel.source_sha256), None)
        if release
        else None
    )
    if source and source.requires_python:
        file = file.model_copy(update={"requires_python": source.requires_python})
    return file


def _reason_to_yank(wheel: OurWheel, release: Release | None) -> str:
    """Why the upstream's files make our wheel count as yanked. Empty if they do not."""
    if not release:
        return "The upstream no longer has this release." if wheel.source_was_upstream else ""
    inputs = {wheel.source_sha256, wheel.base_sha256} - {None}
    files = (file for file in release.files if release.is_yanked or file.sha256 in inputs)
    if yank := next((file.yanked for file in files if file.yanked), None):
        return "The upstream has yanked this release" + ("." if yank is True else f": {yank}")
    listed = {file.sha256 for file in release.wheels}
    if wheel.base_sha256 and listed.isdisjoint({wheel.base_sha256, None}):
        return "The upstream no longer has the wheel that this one is built on."
    return wheel.doubt if _yields_to_upstream(wheel, release) else ""


def _yields_to_upstream(wheel: OurWheel, release: Release | None) -> bool:
    """Whether our wheel is in doubt, and the upstream has a wheel that installs where it does."""
    if not (release and wheel.doubt):
        return False
    has_rival = any(len(ranking) > 1 for ranking in _rankings(wheel, release))
    return has_rival or not all(map(_is_for_platform, release.wheels))


def _rankings(wheel: OurWheel, release: Release) -> tuple[list[str], ...]:
    return _rank(wheel.file.filename, tuple(file.filename for file in release.wheels))


@lru_cache(maxsize=16384)
def _rank(ours: str, theirs: tuple[str, ...]) -> tuple[list[str], ...]:
    """For each target that our wheel installs on, all wheels that do, the preferred first."""
    tags = "".join([ours, *theirs] if re.search("-(abi3t?|none)-", ours) else [ours])
    # Where no wheel names a Python, as with py3-none, any one stands for all.
    pythons = {f"3.{minor}" for minor in re.findall(r"-cp3(\d+t?)(?=-)", tags)} or {this_python()}
    targets = (Target(python, arch) for python in pythons for arch in ARCHS)
    rankings = (
        each.installable([ours, *theirs], ANY_LIBC_MINOR)
        for each in targets
        if each.has_platform_of(ours)
    )
    return tuple(ranking for ranking in rankings if ours in ranking)


def _outranking(wheel: OurWheel, release: Release) -> list[str]:
    """A note for each of the upstream's wheels that installers prefer to ours."""
    ours, yanked = wheel.file.filename, {file.filename for file in release.wheels if file.yanked}
    # A local version wins whatever the tags are.
    if Version(wheel.version).local:
        return []
    firsts = {
        next(name for name in ranking if name not in yanked)
        for ranking in _rankings(wheel, release)
    }
    return [
        f"The upstream's {first} outranks {ours} by its tags, so installers take it wherever it"
        " fits."
        for first in sorted(firsts - {ours})
    ]
