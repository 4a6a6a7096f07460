"""The dashboard: pages drawn on the server, and kept up to date by one stream of events for each open page."""

from fastapi import FastAPI

from allwheel_service.dashboard import api_page, follow_pages, pages, responses, sign_in
from allwheel_service.dashboard.browsers import BrowserMiddleware
from allwheel_service.dashboard.poller import Poller


def install(app: FastAPI) -> None:
    app.state.poller = Poller()
    app.add_middleware(BrowserMiddleware)
    app.include_router(pages.router)
    app.include_router(follow_pages.router)
    app.include_router(sign_in.router)
    app.include_router(api_page.router)
    app.mount("/static", responses.Assets(packages=[(__name__, "static")]))
    responses.add_error_pages(app)
