"""What the index lists for a project: our wheels and, for a mixed name, the upstream's files."""

import re
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import lru_cache
from urllib.parse import quote

from packaging.version import Version
from sqlalchemy import select
from sqlalchemy.orm import Session

from allwheel._cpu.levels import ARCHS
from allwheel._model.target import ANY_LIBC_MINOR, Target
from allwheel_service import names
from allwheel_service.errors import not_found
from allwheel_service.farm import Farm
from allwheel_service.models import BuildRow, OriginRow, WheelRow
from allwheel_service.reports import was_slower
from allwheel_service.upstream.cache import Upstream
from allwheel_service.upstream.pages import ListedFile, ProjectPage, Release


@dataclass(frozen=True)
class OurWheel:
    file: ListedFile
    version: str
    source_sha256: str
    source_was_upstream: bool
    is_slower: bool


@dataclass
class Listing:
    name: str
    upstream: ProjectPage | None = None
    own_files: list[ListedFile] = field(default_factory=list)
    own_versions: set[str] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)
    """Why installers take the upstream's file in place of one of ours."""
    found_hashes: dict[str, str] = field(default_factory=dict)
    """By name, the SHA-256 of upstream files whose page states none."""


def our_wheels(farm: Farm, session: Session, name: str) -> list[OurWheel]:
    recorded = (OriginRow.project == WheelRow.project) & (OriginRow.sha256 == BuildRow.source_sha256)
    rows = session.execute(
        select(WheelRow, BuildRow.source_sha256, OriginRow.is_upstream)
        .join(BuildRow)
        .outerjoin(OriginRow, recorded)
        .where(WheelRow.project == name, WheelRow.published_at.is_not(None))
        .order_by(WheelRow.build_id, WheelRow.filename)
    )
    return [
        OurWheel(_listed(row), row.version, source, bool(origin), bool(farm.upstream) and was_slower(farm, row))
        for row, source, origin in rows
    ]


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
    """`takes_pinned_yanks` is for an installer that, given a pin, ranks a yanked file like any other."""
    # First, so that a wheel which makes the name private meanwhile is not listed beside the upstream's files.
    with farm.database.reading() as session:
        wheels = our_wheels(farm, session, name)
    upstream = farm.upstream if farm.upstream and not names.standing(farm, name).private else None
    listing = Listing(name, upstream.page(name) if upstream else None)
    if not (wheels or listing.upstream):
        place = "on this farm or in its upstream index" if upstream else "on this farm"
        raise not_found(f"wheel of {name!r} {place}", "Build one with 'allwheel submit'.")
    if upstream and listing.upstream:
        _find_hashes(listing, upstream, wheels)
    for wheel in wheels:
        if any(rival.filename not in listing.found_hashes for rival in _unhashed_rivals(listing.upstream, wheel)):
            listing.notes.append(f"{wheel.file.filename} is left out until the upstream's files have been hashed.")
            continue
        file = _beside_upstream(listing, wheel) if upstream else wheel.file
        if file and not (upstream and wheel.is_slower and takes_pinned_yanks):
            listing.own_files.append(file)
            listing.own_versions.add(wheel.version)
    return listing


def notes_on(farm: Farm, session: Session, page: ProjectPage) -> list[str]:
    """Those of a listing, without a request to the upstream."""
    listing = Listing(page.name, page)
    for wheel in our_wheels(farm, session, page.name):
        _beside_upstream(listing, wheel)
    return listing.notes


def _release_of(page: ProjectPage | None, wheel: OurWheel) -> Release | None:
    return page.releases.get(Version(Version(wheel.version).public)) if page else None


def _unhashed_rivals(page: ProjectPage | None, wheel: OurWheel) -> list[ListedFile]:
    """With ours beside these, an installer could not tell which file a hashed lock means, and would take ours."""
    release = _release_of(page, wheel)
    if not release or all(file.sha256 for file in release.files):
        return []
    rivals = {name for ranking in _rankings(wheel, release) for name in ranking}
    may_be_taken = (file for file in release.files if file.filename in rivals or not _is_for_platform(file))
    return [file for file in may_be_taken if not file.sha256]


def _is_for_platform(file: ListedFile) -> bool:
    return file.is_wheel and not file.filename.endswith("-any.whl")


def _find_hashes(listing: Listing, upstream: Upstream, wheels: list[OurWheel]) -> None:
    if files := [file for wheel in wheels for file in _unhashed_rivals(listing.upstream, wheel)]:
        listing.found_hashes = upstream.sha256_of(files)


def _beside_upstream(listing: Listing, wheel: OurWheel) -> ListedFile | None:
    file, release = wheel.file, _release_of(listing.upstream, wheel)
    if listing.upstream and listing.upstream.file_named(file.filename):
        listing.notes.append(f"{file.filename} is not listed, as the upstream has a file of that name.")
        return None
    if not file.yanked and (reason := _reason_to_yank(wheel, release)):
        listing.notes.append(f"{file.filename} is listed as yanked. {reason}")
        file = file.model_copy(update={"yanked": reason})
    if release and not file.yanked:
        listing.notes += _outranking(wheel, release)
    source = next((each for each in release.sdists if each.sha256 == wheel.source_sha256), None) if release else None
    if source and source.requires_python:
        file = file.model_copy(update={"requires_python": source.requires_python})
    return file


def _reason_to_yank(wheel: OurWheel, release: Release | None) -> str:
    if release:
        sources = (file for file in release.files if release.is_yanked or file.sha256 == wheel.source_sha256)
        if yank := next((file.yanked for file in sources if file.yanked), None):
            return "The upstream has yanked this release" + ("." if yank is True else f": {yank}")
    elif wheel.source_was_upstream:
        return "The upstream no longer has this release."
    return "It was measured slower than the upstream's wheel." if wheel.is_slower else ""


def _rankings(wheel: OurWheel, release: Release) -> tuple[list[str], ...]:
    return _rank(wheel.file.filename, tuple(file.filename for file in release.wheels))


@lru_cache(maxsize=16384)
def _rank(ours: str, theirs: tuple[str, ...]) -> tuple[list[str], ...]:
    """For each target that our wheel installs on, all that do, in installers' order of preference."""
    tags = "".join([ours, *theirs] if re.search("-(abi3t?|none)-", ours) else [ours])
    targets = (Target(f"3.{minor}", arch) for minor in set(re.findall(r"-cp3(\d+t?)(?=-)", tags)) for arch in ARCHS)
    rankings = (each.installable([ours, *theirs], ANY_LIBC_MINOR) for each in targets if each.has_platform_of(ours))
    return tuple(ranking for ranking in rankings if ours in ranking)


def _outranking(wheel: OurWheel, release: Release) -> list[str]:
    ours, yanked = wheel.file.filename, {file.filename for file in release.wheels if file.yanked}
    # A local version wins whatever the tags are.
    if Version(wheel.version).local:
        return []
    firsts = {next(name for name in ranking if name not in yanked) for ranking in _rankings(wheel, release)}
    return [
        f"The upstream's {first} outranks {ours} by its tags, so installers take it wherever it fits."
        for first in sorted(firsts - {ours})
    ]
