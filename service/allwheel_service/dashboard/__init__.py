"""The dashboard: pages drawn on the server, each kept up to date by one stream of events."""

from fastapi import FastAPI

from allwheel_service.dashboard import pages, responses, sign_in, streams
from allwheel_service.dashboard.browsers import BrowserMiddleware


def install(app: FastAPI) -> None:
    """Adds the dashboard's pages, static files and error pages to the application."""
    app.state.poller = streams.Poller()
    app.add_middleware(BrowserMiddleware)
    app.include_router(pages.router)
    app.include_router(sign_in.router)
    app.mount("/static", responses.Assets(packages=[(__name__, "static")]))
    responses.add_error_pages(app)
