"""The package index: PEP 503, with JSON (691), metadata files (658, 714), sizes and times (700) and
yanks (592).
"""

import gzip
import hashlib
import json
from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any
from urllib.parse import quote

import mimeparse  # type: ignore[import-untyped]
from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse
from jinja2 import Environment, PackageLoader
from packaging.utils import canonicalize_name
from packaging.version import Version
from sqlalchemy import select

from allwheel_service.db.models import ProjectRow
from allwheel_service.errors import ApiError
from allwheel_service.farm import Farm
from allwheel_service.index.listing import Listing, listing_of
from allwheel_service.names import valid_name
from allwheel_service.routes.access import MAY_READ, TheFarm, TheViews
from allwheel_service.routes.files import cache_headers, client_has
from allwheel_service.routes.upstream import waiting_for_upstream
from allwheel_service.upstream.connection import UpstreamClient
from allwheel_service.upstream.pages import HTML_PAGES, JSON_PAGE, ListedFile

router = APIRouter(prefix="/simple", dependencies=[MAY_READ], include_in_schema=False)

_READ = ["GET", "HEAD"]
# On a tie the last one wins, so a client that takes anything gets HTML, as from PyPI.
_TYPES = (JSON_PAGE, *HTML_PAGES)
_TEMPLATES = Environment(
    loader=PackageLoader("allwheel_service.routes"), autoescape=True, trim_blocks=True
)


@dataclass(frozen=True)
class _Body:
    media_type: str
    sha256: str
    compressed: bytes


@dataclass(frozen=True)
class _Request:
    """Equal ones give the same page.

    A large project's has thousands of files, and is too slow to write each time.
    """

    listing: Listing = field(compare=False)
    contents: Hashable
    media_type: str
    connection: UpstreamClient | None


@router.api_route("/", methods=_READ)
def project_list(request: Request, farm: TheFarm, views: TheViews) -> Response:
    names = views.session.scalars(select(ProjectRow.name).order_by(ProjectRow.name))
    page = {"meta": {"api-version": "1.1"}, "projects": [{"name": name} for name in names]}
    return _reply(request, _body(page, _negotiate(request)))


# These redirects are relative, and so hold behind a proxy that adds a prefix or TLS.
@router.api_route("", methods=_READ)
def to_project_list() -> Response:
    return RedirectResponse("simple/", 301)


@router.api_route("/{project}", methods=_READ)
def to_project_page(project: str) -> Response:
    return RedirectResponse(f"./{quote(canonicalize_name(project), safe='')}/", 301)


@router.api_route("/{project}/", methods=_READ)
async def project_page(project: str, request: Request, farm: TheFarm) -> Response:
    name = valid_name(project)
    if project != name:
        return RedirectResponse(f"../{name}/", 301)
    return await waiting_for_upstream(request, lambda: _project_page(request, farm, name))


def _project_page(request: Request, farm: Farm, name: str) -> Response:
    media_type = _negotiate(request)
    listing = listing_of(
        farm, name, takes_pinned_yanks=request.headers.get("user-agent", "").startswith("uv/")
    )
    if farm.upstream and listing.upstream:
        farm.upstream.demand.count(listing.upstream)
    own = repr((listing.own_files, listing.notes, sorted(listing.found_hashes.items())))
    upstream = listing.upstream and listing.upstream.digest
    connection = farm.upstream.connection if farm.upstream else None
    return _reply(
        request, _project_body(_Request(listing, (name, own, upstream), media_type, connection))
    )


@lru_cache(maxsize=256)
def _project_body(request: _Request) -> _Body:
    listing = request.listing
    theirs = listing.upstream.files if listing.upstream else []
    files = [*(_as_served(file, request) for file in theirs), *listing.own_files]
    versions = {
        *map(Version, listing.own_versions),
        *(listing.upstream.releases if listing.upstream else ()),
    }
    page = {
        # Version 1.1 promises sizes, which an upstream's HTML lacks.
        "meta": {"api-version": "1.0" if any(file.size is None for file in files) else "1.1"},
        "name": listing.name,
        "versions": list(map(str, sorted(versions))),
        "files": [file.model_dump(exclude_none=True) for file in files],
    }
    return _body(page, request.media_type, listing.notes)


def _as_served(file: ListedFile, request: _Request) -> ListedFile:
    if sha256 := request.listing.found_hashes.get(file.filename):
        file = file.model_copy(update={"hashes": {"sha256": sha256, **file.hashes}})
    if request.connection and request.connection.is_proxied(file):
        url = f"../../files/upstream/{request.listing.name}/{quote(file.filename, safe='')}"
        file = file.model_copy(update={"url": url})
    return file


def _body(page: dict[str, Any], media_type: str, notes: list[str] | None = None) -> _Body:
    is_json = media_type == JSON_PAGE
    text = (
        json.dumps(page)
        if is_json
        else _TEMPLATES.get_template("simple.html").render(page, notes=notes or [])
    )
    sha256 = hashlib.sha256(f"{media_type}{text}".encode()).hexdigest()
    return _Body(media_type, sha256, gzip.compress(text.encode(), 4, mtime=0))


def _reply(request: Request, body: _Body) -> Response:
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
