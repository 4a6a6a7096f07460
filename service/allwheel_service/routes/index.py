"""The package index: PEP 503, with JSON (691), metadata files (658, 714), sizes and times (700) and yanks (592)."""

import hashlib
import json
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote

import mimeparse  # type: ignore[import-untyped]
from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse
from jinja2 import Environment, PackageLoader
from packaging.utils import canonicalize_name
from packaging.version import Version
from sqlalchemy import select

from allwheel_service.errors import ApiError
from allwheel_service.farm import Farm
from allwheel_service.models import ProjectRow, WheelRow
from allwheel_service.routes.access import MAY_READ, TheFarm, TheViews
from allwheel_service.routes.files import cache_headers, client_has
from allwheel_service.views import published_wheels

router = APIRouter(prefix="/simple", dependencies=[MAY_READ], include_in_schema=False)

_READ = ["GET", "HEAD"]
_JSON = "application/vnd.pypi.simple.v1+json"
# On a tie the last one wins, so a client that takes anything gets HTML, as from PyPI.
_TYPES = (_JSON, "application/vnd.pypi.simple.v1+html", "text/html")
_TEMPLATES = Environment(loader=PackageLoader("allwheel_service.routes"), autoescape=True, trim_blocks=True)


@router.api_route("/", methods=_READ)
def project_list(request: Request, farm: TheFarm, views: TheViews) -> Response:
    names = views.session.scalars(select(ProjectRow.name).order_by(ProjectRow.name))
    return _page(request, farm, {"projects": [{"name": name} for name in names]})


# These redirects are relative, and so hold behind a proxy that adds a prefix or TLS.
@router.api_route("", methods=_READ)
def to_project_list() -> Response:
    return RedirectResponse("simple/", 301)


@router.api_route("/{project}", methods=_READ)
def to_project_page(project: str) -> Response:
    return RedirectResponse(f"./{quote(canonicalize_name(project), safe='')}/", 301)


@router.api_route("/{project}/", methods=_READ)
def project_page(project: str, request: Request, farm: TheFarm, views: TheViews) -> Response:
    wheels = published_wheels(views.session, project)
    if project != wheels[0].project:
        return RedirectResponse(f"../{wheels[0].project}/", 301)
    versions = sorted({wheel.version for wheel in wheels}, key=Version)
    return _page(request, farm, {"name": project, "versions": versions, "files": [_file(wheel) for wheel in wheels]})


def _file(wheel: WheelRow) -> dict[str, Any]:
    return {
        "filename": wheel.filename,
        "url": f"../../files/{quote(wheel.filename)}",
        "hashes": {"sha256": wheel.sha256},
        **({"requires-python": wheel.requires_python} if wheel.requires_python else {}),
        "core-metadata": {"sha256": wheel.metadata_sha256},
        "size": wheel.size,
        "upload-time": f"{datetime.fromtimestamp(wheel.published_at or 0, UTC):%Y-%m-%dT%H:%M:%S.%fZ}",
        "yanked": wheel.yanked_reason or wheel.yanked_reason is not None,
    }


def _page(request: Request, farm: Farm, content: dict[str, Any]) -> Response:
    media_type = _negotiate(request)
    page = {"meta": {"api-version": "1.1"}, **content}
    body = json.dumps(page) if media_type == _JSON else _TEMPLATES.get_template("simple.html").render(page)
    sha256 = hashlib.sha256(f"{media_type}{body}".encode()).hexdigest()
    # A new wheel or a yank must show at once, so a cache asks each time.
    headers = {**cache_headers(farm, sha256, "no-cache"), "Vary": "Accept"}
    if client_has(request, sha256):
        return Response(status_code=304, headers=headers)
    return Response(body, media_type=media_type, headers=headers)


def _negotiate(request: Request) -> str:
    accept = request.query_params.get("format", "").replace(" ", "+") or request.headers.get("accept") or "*/*"
    try:
        chosen: str = mimeparse.best_match(_TYPES, accept.replace(".simple.latest+", ".simple.v1+"))
    except ValueError:
        chosen = "text/html"
    if not chosen:
        raise ApiError(406, "not_acceptable", f"The index has no such format. Accept one of: {', '.join(_TYPES)}.")
    return chosen
