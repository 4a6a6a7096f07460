"""Published files. None of them ever changes, but a recalled wheel is refused."""

import re
from typing import Annotated

from fastapi import APIRouter, Depends, Request, Response
from sqlalchemy import select
from sqlalchemy.orm import Session

from allwheel_service.builds import privacy
from allwheel_service.builds.reports import report_in
from allwheel_service.db.models import IS_PUBLISHED, BuildRow, WheelRow
from allwheel_service.db.rows import row_name, wheel_row
from allwheel_service.errors import ApiError, not_found
from allwheel_service.farm import Farm
from allwheel_service.index.recalls import recall_of
from allwheel_service.routes.access import MAY_READ, TheFarm, TheViews, in_pool, is_private
from allwheel_service.routes.downloads import Download
from allwheel_service.store import LostFileError
from allwheel_service.views import Views

router = APIRouter(dependencies=[MAY_READ], include_in_schema=False)


def _wheel_of(filename: str) -> str:
    """The wheel's name, from its own or that of its METADATA or debug symbols."""
    return re.sub(r"(?<=\.whl)\.(metadata|symbols\..*)$", "", filename)


async def find_recall(filename: str, request: Request, farm: TheFarm) -> str:
    """Why the wheel is recalled, if it is. An installer with a lock has asked for no page."""
    return await in_pool(request, "upstream", lambda: recall_of(farm, _wheel_of(filename)))


@router.api_route("/files/{filename}", methods=["GET", "HEAD"])
def download(
    filename: str, request: Request, recall: Annotated[str, Depends(find_recall)], views: TheViews
) -> Response:
    """Returns a wheel, or its report, provenance, METADATA or debug symbols."""
    if filename.endswith(".report.json"):
        wheel = wheel_row(views.session, filename.removesuffix(".report.json"))
        return report_file(request, views, wheel.report_sha256, wheel.build)
    sha256 = _sha256_of(views.session, filename)
    if recall:
        name = _wheel_of(filename)
        advice = f"Install another file, or ask an admin to run: allwheel restore {name}"
        raise ApiError(410, "recalled", f"{recall} {advice}")
    # A wheel may be recalled later, so a cache must ask again.
    return stored_file(request, views.farm, sha256, is_lasting=not views.farm.upstream)


def report_file(
    request: Request, views: Views, sha256: str, build: BuildRow, if_lost: ApiError | None = None
) -> Response:
    """A stored report as it is, or masked for a reader who may not see the build's environment."""
    has_environment = privacy.has_environment(build)
    if not has_environment or views.may_see_private(build.project):
        response = stored_file(request, views.farm, sha256, "application/json", if_lost)
    else:
        try:
            report = privacy.masked_report(report_in(views.farm.store, sha256), build)
        except LostFileError as error:
            raise if_lost or error from None
        response = Response(report.model_dump_json(indent=2) + "\n", media_type="application/json")
    if has_environment:
        # It depends on who asks.
        response.headers["Cache-Control"] = "no-store"
    return response


def _sha256_of(session: Session, filename: str) -> str:
    if filename.endswith(".metadata"):
        return wheel_row(session, filename.removesuffix(".metadata")).metadata_sha256
    if filename.endswith(".intoto.jsonl"):
        if signed := wheel_row(session, filename.removesuffix(".intoto.jsonl")).provenance_sha256:
            return signed
        raise not_found("statement", "The wheel is from before the farm signed any. Build it anew.")
    symbols = select(WheelRow.symbols_sha256).where(
        WheelRow.symbols_filename == row_name(filename), IS_PUBLISHED
    )
    found = not filename.endswith(".whl") and session.scalar(symbols)
    return found or wheel_row(session, filename).sha256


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
    media_type: str = "application/octet-stream",
    if_lost: ApiError | None = None,
    *,
    is_lasting: bool = True,
) -> Response:
    """The reply for a stored file.

    `if_lost` replaces the usual refusal for a missing or damaged one.
    """
    headers = cache_headers(
        request, sha256, "max-age=31536000, immutable" if is_lasting else "no-cache"
    )
    if client_has(request, sha256):
        return Response(status_code=304, headers=headers)
    return Download(farm.store, sha256, media_type, headers, if_lost)
