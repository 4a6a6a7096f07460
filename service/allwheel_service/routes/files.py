"""Published files. None of them ever changes or disappears."""

from fastapi import APIRouter, Request, Response
from sqlalchemy import select
from sqlalchemy.orm import Session

from allwheel_service.builds import privacy
from allwheel_service.builds.reports import report_in
from allwheel_service.builds.views import Views
from allwheel_service.db.models import IS_PUBLISHED, BuildRow, WheelRow
from allwheel_service.db.rows import build_row, wheel_row
from allwheel_service.errors import ApiError
from allwheel_service.farm import Farm
from allwheel_service.routes.access import MAY_READ, TheFarm, TheViews, is_private
from allwheel_service.routes.downloads import Download
from allwheel_service.store import LostFileError

router = APIRouter(dependencies=[MAY_READ], include_in_schema=False)

_BINARY = "application/octet-stream"


@router.api_route("/files/{filename}", methods=["GET", "HEAD"])
def download(filename: str, request: Request, farm: TheFarm, views: TheViews) -> Response:
    if filename.endswith(".report.json"):
        wheel = wheel_row(views.session, filename.removesuffix(".report.json"))
        return report_file(
            request, farm, views, wheel.report_sha256, build_row(views.session, str(wheel.build_id))
        )
    return stored_file(request, farm, *_find(views.session, filename))


def report_file(
    request: Request,
    farm: Farm,
    views: Views,
    sha256: str,
    build: BuildRow,
    if_lost: ApiError | None = None,
) -> Response:
    if not privacy.has_environment(build):
        return stored_file(request, farm, sha256, "application/json", if_lost)
    if views.may_see_private(build.project):
        response = stored_file(request, farm, sha256, "application/json", if_lost)
    else:
        try:
            report = privacy.masked_report(report_in(farm.store, sha256), build)
        except LostFileError as error:
            raise if_lost or error from None
        response = Response(report.model_dump_json(indent=2) + "\n", media_type="application/json")
    # It depends on who asks.
    response.headers["Cache-Control"] = "no-store"
    return response


def _find(session: Session, filename: str) -> tuple[str, str]:
    if filename.endswith(".metadata"):
        return wheel_row(session, filename.removesuffix(".metadata")).metadata_sha256, _BINARY
    symbols = select(WheelRow.symbols_sha256).where(
        WheelRow.symbols_filename == filename, IS_PUBLISHED
    )
    found = filename.isprintable() and not filename.endswith(".whl") and session.scalar(symbols)
    return found or wheel_row(session, filename).sha256, _BINARY


def cache_headers(request: Request, sha256: str, freshness: str) -> dict[str, str]:
    return {
        "ETag": f'"{sha256}"',
        "Cache-Control": f"{'private' if is_private(request) else 'public'}, {freshness}",
    }


def client_has(request: Request, sha256: str) -> bool:
    return f'"{sha256}"' in request.headers.get("if-none-match", "")


def stored_file(
    request: Request,
    farm: Farm,
    sha256: str,
    media_type: str = _BINARY,
    if_lost: ApiError | None = None,
) -> Response:
    headers = cache_headers(request, sha256, "max-age=31536000, immutable")
    if client_has(request, sha256):
        return Response(status_code=304, headers=headers)
    return Download(farm.store, sha256, media_type, headers, if_lost)
