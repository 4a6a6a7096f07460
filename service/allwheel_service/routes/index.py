"""The package index, and pages for `--find-links`.

The index follows PEP 503, with JSON (691), metadata files (658, 714), sizes and times (700), yanks
(592) and a project's status (792). A page of links holds one build's wheels or one version's, and
nothing that could win over them.
"""

import gzip
from collections.abc import Sequence
from html import escape
from typing import Annotated
from urllib.parse import quote

import mimeparse  # type: ignore[import-untyped]
from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from packaging.utils import canonicalize_name
from sqlalchemy import select

from allwheel._fetch.pages import HTML_PAGES, JSON_PAGE
from allwheel_service.auth.tokens import Caller
from allwheel_service.db.models import ProjectRow, WheelRow
from allwheel_service.db.rows import build_row
from allwheel_service.errors import ApiError, not_found
from allwheel_service.farm import Farm
from allwheel_service.index.listing import Listing
from allwheel_service.index.pages import Body, project_body, write_body
from allwheel_service.index.recalls import listing_despite_outage, listing_of, recall_of
from allwheel_service.names import valid_name
from allwheel_service.routes.access import MAY_READ, TheFarm, TheReader, TheViews, in_pool
from allwheel_service.routes.files import cache_headers, client_has

router = APIRouter(dependencies=[MAY_READ], include_in_schema=False)

_READ = ["GET", "HEAD"]
# On a tie the last one wins, so a client that takes anything gets HTML, as from PyPI.
_TYPES = (JSON_PAGE, *HTML_PAGES)


@router.api_route("/simple/", methods=_READ)
def project_list(request: Request, views: TheViews) -> Response:
    names = views.session.scalars(select(ProjectRow.name).order_by(ProjectRow.name))
    page = {"meta": {"api-version": "1.1"}, "projects": [{"name": name} for name in names]}
    return _reply(request, write_body(page, _negotiate(request)))


# These redirects are relative, and so hold behind a proxy that adds a prefix or TLS.
@router.api_route("/simple", methods=_READ)
def to_project_list() -> Response:
    return RedirectResponse("simple/", 301)


@router.api_route("/simple/{project}", methods=_READ)
def to_project_page(project: str) -> Response:
    return RedirectResponse(f"./{quote(canonicalize_name(project), safe='')}/", 301)


@router.api_route("/simple/{project}/", methods=_READ)
async def project_page(
    project: str, request: Request, farm: TheFarm, reader: TheReader
) -> Response:
    name = valid_name(project)
    if project != name:
        return RedirectResponse(f"../{name}/", 301)
    return await in_pool(request, "upstream", lambda: _project_page(request, farm, reader, name))


def _project_page(request: Request, farm: Farm, reader: Caller | None, name: str) -> Response:
    media_type = _negotiate(request)
    is_uv = request.headers.get("user-agent", "").startswith("uv/")
    listing = listing_of(farm, name)
    if reader and not reader.may_read(name):
        listing = _public_part(farm, reader, listing)
    # Without an upstream, uv goes on to the published wheel's index only after a 404.
    has_page = listing.wheels if farm.upstream else listing.releases(for_uv=is_uv)
    if not (has_page or listing.upstream):
        raise not_found(f"file of {name!r} in this index", "Build one with 'allwheel submit'.")
    if farm.upstream and listing.upstream:
        farm.upstream.count_request(listing.upstream)
    connection = farm.upstream.connection if farm.upstream else None
    return _reply(request, project_body(listing, media_type, connection, for_uv=is_uv))


def _public_part(farm: Farm, reader: Caller, listing: Listing) -> Listing:
    """The upstream's own files of a project that the reader may not read.

    A name of the farm's own is refused, since after a 404 an installer would look elsewhere.
    """
    if farm.upstream and listing.upstream:
        is_refused = any(map(farm.upstream.connection.is_proxied, listing.upstream.files))
    else:
        is_refused = bool(listing.wheels)
    if is_refused:
        reader.check_project(listing.name)
    return Listing(listing.name, listing.upstream, [])


def _reply(request: Request, body: Body) -> Response:
    takes_gzip = "gzip" in request.headers.get("accept-encoding", "").replace(",", " ").split()
    version = f"{body.sha256}-gzip" if takes_gzip else body.sha256
    # A new wheel or a yank must show at once, so a cache asks each time.
    headers = {
        **cache_headers(request, version, "no-cache"),
        "Vary": "Accept, Accept-Encoding, User-Agent",
    }
    if client_has(request, version):
        return Response(status_code=304, headers=headers)
    if takes_gzip:
        return Response(
            body.compressed,
            media_type=body.media_type,
            headers={**headers, "Content-Encoding": "gzip"},
        )
    return Response(gzip.decompress(body.compressed), media_type=body.media_type, headers=headers)


def _negotiate(request: Request) -> str:
    """The format that the client prefers."""
    accept = (
        request.query_params.get("format", "").replace(" ", "+")
        or request.headers.get("accept")
        or "*/*"
    )
    try:
        chosen: str = mimeparse.best_match(_TYPES, accept.replace(".simple.latest+", ".simple.v1+"))
    except ValueError:
        chosen = "text/html"
    if not chosen:
        raise ApiError(
            406,
            "not_acceptable",
            f"The index has no such format. Accept one of: {', '.join(_TYPES)}.",
        )
    return chosen


async def _recalled(build_id: str, request: Request, farm: TheFarm) -> set[str]:
    """The names of a build's recalled wheels."""

    def find() -> set[str]:
        with farm.database.reading() as session:
            names = [wheel.filename for wheel in build_row(session, build_id).wheels]
        return {name for name in names if recall_of(farm, name)}

    return await in_pool(request, "upstream", find)


@router.api_route("/builds/{build_id}/links", methods=_READ)
def links_of_build(
    build_id: str, recalled: Annotated[set[str], Depends(_recalled)], views: TheViews
) -> Response:
    """One build's wheels, without the recalled ones."""
    wheels = [each for each in build_row(views.session, build_id).wheels if each.published_at]
    return _links_page([each for each in wheels if each.filename not in recalled], "../..")


@router.api_route("/projects/{project}/{version}/links", methods=_READ)
async def links_of_version(project: str, version: str, request: Request, farm: TheFarm) -> Response:
    """One version's wheels, without those that the farm has yanked, held or recalled."""
    listing = await in_pool(
        request, "upstream", lambda: listing_despite_outage(farm, valid_name(project))
    )
    return _links_page(listing.linked(version), "../../..")


def _links_page(wheels: Sequence[WheelRow], root: str) -> Response:
    if not wheels:
        raise not_found("wheel on offer here", "The dashboard lists each project's files.")
    html = "<!DOCTYPE html>\n<title>Wheels</title>\n"
    for wheel in wheels:
        reason = wheel.yanked_reason
        yanked = "" if reason is None else f' data-yanked="{escape(reason)}"'
        address = f"{root}/files/{quote(wheel.filename)}#sha256={wheel.sha256}"
        html += f'<a href="{address}"{yanked}>{escape(wheel.filename)}</a><br>\n'
    return HTMLResponse(html, headers={"Cache-Control": "no-store"})
