"""The page that describes the API. FastAPI's own has absolute links, which a proxy's prefix breaks."""

from fastapi import APIRouter, Request, Response
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import JSONResponse

router = APIRouter(include_in_schema=False)

_ASSETS = "static-offline-docs"


@router.get("/docs")
def api_page() -> Response:
    return get_swagger_ui_html(
        openapi_url="docs/openapi.json",
        title="API · Allwheel",
        swagger_js_url=f"{_ASSETS}/swagger-ui-bundle.js",
        swagger_css_url=f"{_ASSETS}/swagger-ui.css",
        swagger_favicon_url="static/icon.svg",
        swagger_ui_parameters={"validatorUrl": None},
    )


@router.get("/docs/openapi.json")
def description(request: Request) -> Response:
    return JSONResponse({**request.app.openapi(), "servers": [{"url": ".."}]})
