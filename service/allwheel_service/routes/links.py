"""Pages for `--find-links`, which hold one build's wheels or one version's, and nothing that could win over them."""

from collections.abc import Sequence
from html import escape
from urllib.parse import quote

from fastapi import APIRouter, Response
from fastapi.responses import HTMLResponse

from allwheel._api.builds import Wheel
from allwheel_service.builds.reports import gives_way
from allwheel_service.db.rows import published_wheels
from allwheel_service.errors import not_found
from allwheel_service.routes.access import MAY_READ, TheFarm, TheViews

router = APIRouter(dependencies=[MAY_READ], include_in_schema=False)


@router.api_route("/builds/{build_id}/links", methods=["GET", "HEAD"])
def of_build(build_id: str, views: TheViews) -> Response:
    return _page(views.build(build_id).wheels, "../..")


@router.api_route("/projects/{project}/{version}/links", methods=["GET", "HEAD"])
def of_version(project: str, version: str, farm: TheFarm, views: TheViews) -> Response:
    """Without the held wheels that would replace a published one, which only their own build's page offers."""
    rows = [row for row in published_wheels(views.session, project) if row.version == version]
    return _page([views.wheel(row) for row in rows if not gives_way(farm, row)], "../../..")


def _page(wheels: Sequence[Wheel], root: str) -> Response:
    if not wheels:
        raise not_found("published wheel here", "The dashboard lists each project's files.")
    links = "".join(_link(wheel, root) for wheel in wheels)
    return HTMLResponse(
        f"<!DOCTYPE html>\n<title>Wheels</title>\n{links}", headers={"Cache-Control": "no-store"}
    )


def _link(wheel: Wheel, root: str) -> str:
    yanked = f' data-yanked="{escape(wheel.yanked_reason)}"' if wheel.yanked else ""
    address = f"{root}/files/{quote(wheel.filename)}#sha256={wheel.sha256}"
    return f'<a href="{address}"{yanked}>{escape(wheel.filename)}</a><br>\n'
