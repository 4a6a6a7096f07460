"""What the index lists for a project: our wheels and, for a mixed name, the upstream's files."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import lru_cache
from urllib.parse import quote

from packaging.version import Version
from sqlalchemy import select
from sqlalchemy.orm import Session

from allwheel._api.builds import IndexState
from allwheel._cpu.levels import ARCHS
from allwheel._driver.protocol import Finding
from allwheel._fetch.pages import ListedFile, ProjectPage, Release
from allwheel._model.target import Target, this_python
from allwheel_service import names
from allwheel_service.builds.reports import verdict_of_wheel
from allwheel_service.db.models import IS_PUBLISHED, BuildRow, WheelRow
from allwheel_service.farm import Farm
from allwheel_service.upstream.cache import Freshness

PRIVATE_NAME = "The name is private, and this wheel was built from the upstream's source."
_HELD = "It is held, so it replaces no other wheel. Its build's page says why."
# As after an upload of the upstream's source alone, or a build from before it had a wheel.
_UNCOMPARED = Finding(
    "reference-unusable", "", "It was never compared with the published wheel. Build it by name."
)
# Of one version's files, one with a higher number must not win. Other states are never listed.
_DISFAVOUR = {"offered": 0, "upstream_yanked": 1, "yanked": 2, "held": 2}


@dataclass
class OurWheel:
    """One of the farm's published wheels, and what the index does with it."""

    row: WheelRow
    version: Version
    tags: str
    inputs: dict[str, str]
    """The upstream's files that it was built from: by SHA-256, "source" or "base wheel"."""
    is_rebuild: bool
    """It was built from nothing else."""
    doubt: str
    """Why it must not take a good wheel's place. Empty if it may."""
    rivals: list[ListedFile] = field(default_factory=list)
    """The upstream's files that an installer could take in its place."""
    withdrawal: str | None = None
    """What calls for its recall now. Empty if nothing does, and None if that is not known."""
    state: IndexState = "offered"
    reason: str = ""


@dataclass
class Listing:
    """What a project's page holds."""

    name: str
    upstream: ProjectPage | None
    wheels: list[OurWheel]
    found_hashes: dict[str, str] = field(default_factory=dict)
    """By name, the SHA-256 of upstream files whose page states none."""
    found_files: dict[str, ListedFile] = field(default_factory=dict)
    """The same files, by SHA-256."""

    def releases(self, *, for_uv: bool) -> dict[Version, list[ListedFile]]:
        """The files that an installer is shown, by version.

        pip takes a yanked file last, but cannot tell why it was yanked. uv ranks one like any other
        once its version is pinned or locked, so it is shown only a version's best files.
        """
        ranked = defaultdict(list)
        for version, release in (self.upstream.releases if self.upstream else {}).items():
            ranked[version] = [(int(bool(file.yanked)), file) for file in release.files]
        for wheel in self.wheels:
            if wheel.state in _DISFAVOUR and not (for_uv and wheel.state == "held"):
                ranked[wheel.version].append((_DISFAVOUR[wheel.state], self._file_of(wheel)))
        shown = {}
        for version, files in ranked.items():
            best = min(rank for rank, _ in files)
            shown[version] = [file for rank, file in files if rank == best or not (for_uv or best)]
        return shown

    def linked(self, version: str) -> list[WheelRow]:
        """The wheels of one version for `--find-links`, where uv ignores yanks."""
        for state in ("offered", "upstream_yanked"):
            wheels = (each.row for each in self.wheels if each.state == state)
            if rows := [row for row in wheels if row.version == version]:
                return rows
        return []

    @property
    def notes(self) -> list[str]:
        """Why installers pass over some of our wheels, apart from those yanked on this farm."""
        notes = []
        for wheel in self.wheels:
            if wheel.state not in ("offered", "yanked"):
                notes.append(f"{wheel.row.filename}: {wheel.reason}")
            # A local version wins whatever the tags are.
            elif wheel.state == "offered" and not wheel.version.local:
                notes += [
                    f"The upstream's {rival.filename} outranks {wheel.row.filename} by its tags."
                    for rival in wheel.rivals
                    if not rival.yanked and False in _contests(wheel.tags, rival.tags)
                ]
        return notes

    def inputs_of(self, wheel: OurWheel) -> dict[str, ListedFile | None]:
        """Each of a wheel's `inputs` as the upstream lists it now, by its kind."""
        stated = self.upstream.by_sha256 if self.upstream else {}
        return {
            kind: stated.get(sha256) or self.found_files.get(sha256)
            for sha256, kind in wheel.inputs.items()
        }

    def _file_of(self, wheel: OurWheel) -> ListedFile:
        row, inputs = wheel.row, self.inputs_of(wheel)
        source = inputs.get("source")
        # A rebuild is as old as its release, or a cut-off date would hide it and not the release.
        times = [file.uploaded_at for file in inputs.values() if file and file.uploaded_at]
        uploaded_at = max(times) if wheel.is_rebuild and times else row.published_at or 0
        return ListedFile(
            filename=row.filename,
            url=f"../../files/{quote(row.filename)}",
            hashes={"sha256": row.sha256},
            requires_python=(source and source.requires_python) or row.requires_python,
            core_metadata={"sha256": row.metadata_sha256},
            size=row.size,
            upload_time=f"{datetime.fromtimestamp(uploaded_at, UTC):%Y-%m-%dT%H:%M:%S.%fZ}",
            yanked=wheel.state != "offered" and (wheel.reason or True),
        )


def our_wheels(farm: Farm, session: Session, name: str, filename: str = "") -> list[OurWheel]:
    """A project's published wheels, or the one with `filename`, oldest build first."""
    upstreams = names.upstream_hashes(session, name)
    query = select(WheelRow, BuildRow.source_sha256, BuildRow.options).join(BuildRow)
    query = query.where(WheelRow.project == name, IS_PUBLISHED)
    rows = session.execute(query.where(WheelRow.filename == filename) if filename else query)
    wheels = []
    for row, source, given in sorted(rows, key=lambda each: each[0].sort_key()):
        used = {source: "source", row.base_sha256: "base wheel"}
        inputs = {sha256: kind for sha256, kind in used.items() if sha256 in upstreams}
        is_compared = row.has_reference or any(map(_UNCOMPARED.matches, given.get("accept", [])))
        doubt = _UNCOMPARED.message if source in upstreams and not is_compared else ""
        doubt = _HELD if verdict_of_wheel(farm, row) == "held" else doubt
        is_rebuild = inputs.keys() >= used.keys() - {None}
        tags = "-".join(row.tags)
        wheels.append(OurWheel(row, Version(row.version), tags, inputs, is_rebuild, doubt))
    return wheels


def known_listing(farm: Farm, session: Session, name: str) -> Listing:
    """A project's listing by the last copy of the upstream's page. It never waits for that."""
    wheels = our_wheels(farm, session, name)
    status = names.stored_status(farm, session, name) if farm.upstream else None
    is_private = bool(status and status.private)
    page = farm.upstream.last_copy(name) if farm.upstream and not is_private else None
    return judged(farm, Listing(name, page, wheels), "known", is_private=is_private)


def judged(farm: Farm, listing: Listing, freshness: Freshness, *, is_private: bool) -> Listing:
    """The listing, with each wheel's state.

    If the upstream was asked, the lack of a page means that it has no such project.
    """
    _find_rivals(listing)
    if farm.upstream and listing.upstream:
        rivals = (file for wheel in listing.wheels for file in wheel.rivals)
        unhashed = {file.filename: file for file in rivals if not file.sha256}
        listing.found_hashes = farm.upstream.sha256_of(unhashed.values(), freshness)
        listing.found_files = {sha: unhashed[name] for name, sha in listing.found_hashes.items()}
    last_copy = listing.upstream if freshness == "known" else None
    good_tags: dict[Version, set[str]] = defaultdict(set)
    # The held come last, since they give way to the others.
    for wheel in sorted(listing.wheels, key=lambda each: each.doubt == _HELD):
        if is_private:
            wheel.withdrawal = PRIVATE_NAME if wheel.is_rebuild else ""
        elif listing.upstream or freshness != "known":
            cause = _withdrawal(listing, wheel)
            # A copy from before the wheel may be from before its release, too.
            is_early = last_copy and last_copy.read_at < (wheel.row.published_at or 0)
            wheel.withdrawal = None if cause and is_early else cause
        # With no upstream, only a reference shows that there is a published wheel.
        has_rival = wheel.row.has_reference and not farm.upstream
        others = {file.tags for file in wheel.rivals}
        others |= good_tags[wheel.version] if wheel.doubt == _HELD else set()
        has_rival |= any(_contests(wheel.tags, tags) for tags in others)
        wheel.state, wheel.reason = _state(listing, wheel, has_rival)
        if wheel.state in ("offered", "upstream_yanked") and wheel.doubt != _HELD:
            good_tags[wheel.version].add(wheel.tags)
    return listing


def _find_rivals(listing: Listing) -> None:
    known: dict[tuple[Version, str], list[ListedFile]] = {}
    for wheel in listing.wheels:
        if (key := (wheel.version, wheel.tags)) not in known:
            release = _release_of(listing, wheel)
            files = release.files if release else []
            known[key] = [f for f in files if not f.is_wheel or _contests(wheel.tags, f.tags)]
        wheel.rivals = known[key]


def _release_of(listing: Listing, wheel: OurWheel) -> Release | None:
    """The upstream's release of the wheel's version, or of that without its local part."""
    releases = listing.upstream.releases if listing.upstream else {}
    return releases.get(wheel.version) or releases.get(Version(wheel.version.public))


def _lacks_hashes(listing: Listing, wheel: OurWheel) -> bool:
    return not all(file.sha256 or file.filename in listing.found_hashes for file in wheel.rivals)


def _withdrawal(listing: Listing, wheel: OurWheel) -> str | None:
    if wheel.inputs and listing.upstream and listing.upstream.is_quarantined:
        return "The upstream has quarantined this project."
    lost = [kind for kind, file in listing.inputs_of(wheel).items() if not file]
    if lost and not _release_of(listing, wheel):
        return "The upstream no longer has this release."
    if _lacks_hashes(listing, wheel):
        return None
    return f"The upstream has deleted or replaced this wheel's {lost[0]}." if lost else ""


def recall_after(wheel: OurWheel) -> tuple[str | None, bool]:
    """The row's `recall_reason` and `is_restored`, brought up to date.

    A recall outlasts its cause, unless that was the name's being private. A restore covers only the
    cause that the admin saw, and ends with it.
    """
    reason, is_restored = wheel.row.recall_reason, wheel.row.is_restored
    is_lasting = reason not in (None, PRIVATE_NAME) and not is_restored
    outlasted = ("", PRIVATE_NAME) if is_lasting else ()
    if wheel.withdrawal in (None, reason, *outlasted):
        return reason, is_restored
    return wheel.withdrawal or None, False


def _state(listing: Listing, wheel: OurWheel, has_rival: bool) -> tuple[IndexState, str]:
    row, (recall, is_restored) = wheel.row, recall_after(wheel)
    if recall and not is_restored:
        return "recalled", f"It is recalled. {recall}"
    if _lacks_hashes(listing, wheel):
        # An installer could not tell which file a hashed lock means, and would take ours.
        return "unlisted", "It is left out until the upstream's files have been hashed."
    if any(file.filename == row.filename for file in wheel.rivals):
        return "unlisted", "It is not listed, as the upstream has a file of that name."
    if row.yanked_reason is not None:
        return "yanked", row.yanked_reason
    if wheel.doubt and has_rival:
        return "held", wheel.doubt
    release = _release_of(listing, wheel)
    files = release.files if release and release.is_yanked else listing.inputs_of(wheel).values()
    if yank := next((file.yanked for file in files if file and file.yanked), None):
        reason = "." if yank is True else f": {yank}"
        return "upstream_yanked", f"The upstream has yanked this release{reason}"
    return "offered", ""


@lru_cache(maxsize=16384)
def _contests(our_tags: str, their_tags: str) -> set[bool]:
    """Whether our wheel wins, for the targets where both install. Empty if there are none."""
    if not their_tags:
        return set()
    ours, theirs = f"x-0-1-{our_tags}", f"x-0-{their_tags}"
    # Where neither names a Python, as with py3-none, any one stands for all.
    pythons = {f"3.{minor}" for minor in re.findall(r"-cp3(\d+t?)(?=-)", ours + theirs)}
    targets = (Target(python, arch) for python in pythons or {this_python()} for arch in ARCHS)
    rankings = (target.preferred([ours, theirs]) for target in targets)
    return {ranking[0] == ours for ranking in rankings if len(ranking) == 2}
