"""Published files. None of them ever changes or disappears."""

import logging

from fastapi import APIRouter, Request, Response
from fastapi.responses import FileResponse
from sqlalchemy import select
from sqlalchemy.orm import Session

from allwheel_service.errors import ApiError
from allwheel_service.farm import Farm
from allwheel_service.models import WheelRow
from allwheel_service.routes.access import MAY_READ, TheFarm, TheViews
from allwheel_service.rows import wheel_row

router = APIRouter(dependencies=[MAY_READ], include_in_schema=False)

_BINARY = "application/octet-stream"
_log = logging.getLogger("allwheel.store")


@router.api_route("/files/{filename}", methods=["GET", "HEAD"])
def download(filename: str, request: Request, farm: TheFarm, views: TheViews) -> Response:
    return stored_file(request, farm, *_find(views.session, filename))


def _find(session: Session, filename: str) -> tuple[str, str]:
    if filename.endswith(".metadata"):
        return wheel_row(session, filename.removesuffix(".metadata")).metadata_sha256, _BINARY
    if filename.endswith(".report.json"):
        return wheel_row(session, filename.removesuffix(".report.json")).report_sha256, "application/json"
    symbols = select(WheelRow.symbols_sha256).where(
        WheelRow.symbols_filename == filename, WheelRow.published_at.is_not(None)
    )
    found = filename.isprintable() and not filename.endswith(".whl") and session.scalar(symbols)
    return found or wheel_row(session, filename).sha256, _BINARY


def cache_headers(farm: Farm, sha256: str, freshness: str) -> dict[str, str]:
    return {"ETag": f'"{sha256}"', "Cache-Control": f"{'private' if farm.settings.private else 'public'}, {freshness}"}


def client_has(request: Request, sha256: str) -> bool:
    return f'"{sha256}"' in request.headers.get("if-none-match", "")


def stored_file(request: Request, farm: Farm, sha256: str, media_type: str = _BINARY) -> Response:
    headers = cache_headers(farm, sha256, "max-age=31536000, immutable")
    if client_has(request, sha256):
        return Response(status_code=304, headers=headers)
    path = farm.store.path(sha256)
    if not path.is_file():
        _log.error("%s is missing from the store", path)
        message = "The file is missing from the farm's store. Ask the operator to restore it from a backup."
        raise ApiError(503, "missing_file", message)
    return FileResponse(path, media_type=media_type, headers=headers)
