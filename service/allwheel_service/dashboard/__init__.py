"""The dashboard: pages drawn on the server, each kept up to date by one stream of events."""

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError

from allwheel_service.dashboard import pages, responses, sign_in, streams
from allwheel_service.dashboard.browsers import BrowserMiddleware
from allwheel_service.errors import ApiError


def install(app: FastAPI) -> None:
    """Adds the dashboard's pages, static files and error pages to the application."""
    app.state.poller = streams.Poller()
    app.add_middleware(BrowserMiddleware)
    app.include_router(pages.router)
    app.include_router(sign_in.router)
    app.mount("/static", responses.Assets(packages=[(__name__, "static")]))
    for kind in (404, ApiError, RequestValidationError):
        app.add_exception_handler(kind, responses.error_page)
