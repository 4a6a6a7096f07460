"""The package index, and pages for `--find-links`.

The index follows PEP 503, with JSON (691), metadata files (658, 714), sizes and times (700) and
yanks (592). A page of links holds one build's wheels or one version's, and nothing that could win
over them.
"""

import gzip
from collections.abc import Sequence
from html import escape
from urllib.parse import quote

import mimeparse  # type: ignore[import-untyped]
from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from packaging.utils import canonicalize_name
from sqlalchemy import select

from allwheel._api.builds import Wheel
from allwheel._fetch.pages import HTML_PAGES, JSON_PAGE
from allwheel_service.builds.reports import gives_way
from allwheel_service.db.models import ProjectRow
from allwheel_service.db.rows import published_wheels
from allwheel_service.errors import ApiError, not_found
from allwheel_service.farm import Farm
from allwheel_service.index.listing import listing_of
from allwheel_service.index.pages import Body, project_body, write_body
from allwheel_service.names import valid_name
from allwheel_service.routes.access import MAY_READ, TheFarm, TheViews, in_pool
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
async def project_page(project: str, request: Request, farm: TheFarm) -> Response:
    name = valid_name(project)
    if project != name:
        return RedirectResponse(f"../{name}/", 301)
    return await in_pool(request, "upstream", lambda: _project_page(request, farm, name))


def _project_page(request: Request, farm: Farm, name: str) -> Response:
    media_type = _negotiate(request)
    is_uv = request.headers.get("user-agent", "").startswith("uv/")
    listing = listing_of(farm, name, takes_pinned_yanks=is_uv)
    if farm.upstream and listing.upstream:
        farm.upstream.count_request(listing.upstream)
    connection = farm.upstream.connection if farm.upstream else None
    return _reply(request, project_body(listing, media_type, connection))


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


@router.api_route("/builds/{build_id}/links", methods=_READ)
def links_of_build(build_id: str, views: TheViews) -> Response:
    return _links_page(views.build(build_id).wheels, "../..")


@router.api_route("/projects/{project}/{version}/links", methods=_READ)
def links_of_version(project: str, version: str, views: TheViews) -> Response:
    """One version's wheels, without the held ones that would replace a published wheel."""
    rows = [row for row in published_wheels(views.session, project) if row.version == version]
    return _links_page(
        [views.wheel(row) for row in rows if not gives_way(views.farm, row)], "../../.."
    )


def _links_page(wheels: Sequence[Wheel], root: str) -> Response:
    if not wheels:
        raise not_found("published wheel here", "The dashboard lists each project's files.")
    html = "<!DOCTYPE html>\n<title>Wheels</title>\n"
    for wheel in wheels:
        yanked = f' data-yanked="{escape(wheel.yanked_reason)}"' if wheel.yanked else ""
        address = f"{root}/files/{quote(wheel.filename)}#sha256={wheel.sha256}"
        html += f'<a href="{address}"{yanked}>{escape(wheel.filename)}</a><br>\n'
    return HTMLResponse(html, headers={"Cache-Control": "no-store"})
