"""Whose a name is, on a farm with an upstream.

A mixed name's page has the upstream's files beside ours. A private name's has ours alone.
"""

from collections.abc import Iterable
from fnmatch import fnmatchcase

from packaging.utils import InvalidName, canonicalize_name
from packaging.version import Version
from sqlalchemy import delete, select, union
from sqlalchemy.orm import Session

from allwheel._api.upstream import Name
from allwheel._fetch.pages import ProjectPage
from allwheel_service.auth.tokens import Caller, caller_of
from allwheel_service.db.models import (
    IS_PUBLISHED,
    BuildRow,
    NameRow,
    OriginRow,
    TokenRow,
    WheelRow,
)
from allwheel_service.errors import ApiError, not_found
from allwheel_service.farm import Farm
from allwheel_service.upstream.cache import Upstream
from allwheel_service.upstream.connection import UpstreamError

_LONGEST_NAME = 200


def valid_name(text: str) -> str:
    """A project's normalised name. Anything else is refused as not found."""
    try:
        if len(text) <= _LONGEST_NAME:
            return canonicalize_name(text, validate=True)
    except InvalidName:
        pass
    raise not_found(
        f"project {text[:_LONGEST_NAME]!r}", "Write its name as in a requirements file."
    )


def upstream_of(farm: Farm) -> Upstream:
    """The farm's upstream, or a refusal if it has none."""
    if not farm.upstream:
        message = "This farm has no upstream index. Ask the operator to set ALLWHEEL_UPSTREAM_URL."
        raise ApiError(409, "no_upstream", message)
    return farm.upstream


def is_reserved(farm: Farm, name: str) -> bool:
    return any(fnmatchcase(name, canonicalize_name(each)) for each in farm.settings.reserved_names)


def stored_status(farm: Farm, session: Session, name: str) -> Name | None:
    """Whether a name is private, from the database alone.

    None if the upstream must first be asked about a source, as for builds from before the farm had
    one.
    """
    if decision := session.get(NameRow, name):
        return Name(name=name, private=decision.private, basis="admin")
    if is_reserved(farm, name):
        return Name(name=name, private=True, basis="reserved")
    origins = set(origins_of(session, name).values())
    if None in origins and False not in origins:
        return None
    return Name(name=name, private=False in origins, basis="sources")


def status_of(farm: Farm, name: str) -> Name:
    """Whether a name is private, asking the upstream if need be.

    The upstream is never asked about a name that is known to be private.
    """
    upstream = upstream_of(farm)
    while True:
        with farm.database.reading() as session:
            if known := stored_status(farm, session, name):
                return known
            unknown = [
                sha256 for sha256, origin in origins_of(session, name).items() if origin is None
            ]
            versions = set(
                session.scalars(select(WheelRow.version).where(WheelRow.project == name))
            )
        page = upstream.current_page(name)
        for sha256 in unknown:
            record_origin(farm, name, sha256, is_upstream=_lists(upstream, page, sha256, versions))


def decide(farm: Farm, project: str, private: bool | None) -> Name:
    """Stores an admin's decision on a name or, with None, takes it back."""
    name = valid_name(project)
    upstream_of(farm)
    with farm.database.writing() as session:
        session.execute(delete(NameRow).where(NameRow.name == name))
        if private is not None:
            session.add(NameRow(name=name, private=private))
    return status_of(farm, name)


def origins_of(session: Session, name: str) -> dict[str, bool | None]:
    """By SHA-256, whether the upstream had each published wheel's source and base wheel."""
    is_published = (WheelRow.project == name) & IS_PUBLISHED
    sources = select(BuildRow.source_sha256.label("sha256")).join(WheelRow).where(is_published)
    bases = select(WheelRow.base_sha256).where(is_published, WheelRow.base_sha256.is_not(None))
    files = union(sources, bases).subquery()
    recorded = (OriginRow.project == name) & (OriginRow.sha256 == files.c.sha256)
    origins = (
        select(files.c.sha256, OriginRow.is_upstream)
        .select_from(files)
        .outerjoin(OriginRow, recorded)
    )
    return dict(session.execute(origins).all())


def upstream_hashes(session: Session, name: str) -> set[str]:
    """The SHA-256 of the upstream's files that the project's builds were given."""
    origins = select(OriginRow.sha256).where(OriginRow.project == name, OriginRow.is_upstream)
    return set(session.scalars(origins))


def record_origin(farm: Farm, name: str, sha256: str, *, is_upstream: bool) -> None:
    """Stores whether a file was the upstream's.

    So nothing that the upstream later adds or deletes changes whose a name is.
    """
    with farm.database.writing() as session:
        session.merge(OriginRow(project=name, sha256=sha256, is_upstream=is_upstream))


def check_upload(
    farm: Farm,
    caller: Caller,
    name: str | None,
    sha256: str,
    what: str,
    version: str | None,
) -> None:
    """Refuses a source or base wheel that would make an upstream name private.

    That would hide the upstream's files from installers.
    """
    if not (farm.upstream and name):
        return
    with farm.database.reading() as session:
        known = stored_status(farm, session, name)
        origin = session.get(OriginRow, (name, sha256))
        is_in_use = bool(origins_of(session, name))
    if origin and origin.is_upstream:
        return
    try:
        known = known or status_of(farm, name)
        if known.private:
            return
        page = farm.upstream.last_copy(name)
        page = page if page and sha256 in page.by_sha256 else farm.upstream.current_page(name)
        is_upstream = _lists(farm.upstream, page, sha256, filter(None, [version]), what)
    except UpstreamError as error:
        message = (
            f"It cannot be told whether this upload would hide an upstream project. {error} "
            f"If the name is your own, an admin can say so: allwheel name {name} --private"
        )
        raise ApiError(error.status, error.code, message) from None
    # A name in use stays the upstream's without a page: a mirror may answer 404 while its own
    # source is away.
    is_taken = is_in_use or (page and not caller.has("admin"))
    if is_taken and not is_upstream and known.basis != "admin":
        raise ApiError(
            403,
            "shadows_upstream",
            f"The name {name} is the upstream index's, and this {what} is not one of its files. An"
            f" admin can allow it with 'allwheel name {name} --mixed', which keeps the upstream's"
            " files beside it, or with '--private', which hides them.",
        )
    record_origin(farm, name, sha256, is_upstream=is_upstream)


def check_result(farm: Farm, build: BuildRow, wheel: WheelRow) -> None:
    """Does `check_upload` for a job's wheel, where the upload could not be checked.

    That is so when only the build told the project's name.
    """
    if not farm.upstream:
        return
    for what, sha256 in (("source", build.source_sha256), ("reference", wheel.base_sha256)):
        with farm.database.reading() as session:
            if not sha256 or (build.project and session.get(OriginRow, (wheel.project, sha256))):
                continue
            uploader = caller_of(session.get_one(TokenRow, build.token_id))
        check_upload(farm, uploader, wheel.project, sha256, what, wheel.version)


def _lists(
    upstream: Upstream,
    page: ProjectPage | None,
    sha256: str,
    versions: Iterable[str],
    what: str = "",
) -> bool:
    """Whether the page has the file. Those of `versions` that state no hash are downloaded."""
    if not page or sha256 in page.by_sha256:
        return bool(page)
    releases = filter(None, (page.releases.get(Version(each)) for each in versions))
    files = (
        file for each in releases for file in (each.sdists if what == "source" else each.files)
    )
    return any(
        sha256 in upstream.sha256_of([file], "current").values()
        for file in files
        if not file.sha256
    )
