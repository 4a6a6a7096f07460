"""Answers a browser with a page, a page's stream of events, or an error page."""

from collections.abc import Callable, Hashable
from typing import Annotated, Any

import anyio.to_thread
from fastapi import Depends, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from fastapi.routing import APIRoute
from fastapi.sse import EventSourceResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from allwheel_service.auth.tokens import Caller
from allwheel_service.dashboard import streams
from allwheel_service.dashboard.browsers import is_from_script, wants_page
from allwheel_service.dashboard.rendering import LivePage, Viewer, render
from allwheel_service.errors import ApiError, not_found
from allwheel_service.routes.access import TheFarm, base_url, is_private, reader_of
from allwheel_service.routes.failures import as_api_error, error_reply

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
# With a stricter referrer policy, browsers would send no Origin with our own forms.
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def viewer_of(request: Request, caller: Caller | None = None) -> Viewer:
    query = "" if wants_stream(request) else request.url.query
    return Viewer(base_url(request), request.scope["path"], query, caller, is_private(request))


def _reader(request: Request, farm: TheFarm) -> Viewer:
    return viewer_of(request, reader_of(request, farm))


Reader = Annotated[Viewer, Depends(_reader)]


def wants_stream(request: Request) -> bool:
    return request.headers.get("accept") == "text/event-stream"


def html_response(html: str, status: int = 200) -> Response:
    return HTMLResponse(html, status, _HEADERS)


def respond(
    request: Request,
    viewer: Viewer,
    template: str,
    read: Callable[..., dict[str, Any]],
    *arguments: Hashable,
    watched: streams.WatchedLog | None = None,
) -> Response:
    """The page that `read` fills or, at the same address, the stream that keeps it up to date."""
    state, page = request.app.state, LivePage(template, read, arguments)
    if not wants_stream(request):
        return html_response(page.html(state.farm, viewer))
    events = streams.events(state.poller, state.farm, page, viewer, watched)
    # The second header keeps nginx from holding the events back.
    return EventSourceResponse(events, headers={**_HEADERS, "X-Accel-Buffering": "no"})


class PageRoute(APIRoute):
    """Marks a route whose refusals are pages too."""


def _explain(request: Request, refusal: ApiError) -> Response:
    """The page for a refusal, or the way to sign in."""
    farm = request.app.state.farm
    try:
        viewer = _reader(request, farm)
    except ApiError:
        viewer = viewer_of(request)
    if refusal.status == 401 and not (wants_stream(request) or is_from_script(request)):
        return RedirectResponse(viewer.sign_in_url, 303)
    return html_response(render("error.html", viewer, refusal=refusal), refusal.status)


async def error_page(request: Request, error: Exception) -> Response:
    """The reply to a refused request: a page for a page's route or a browser, and else JSON."""
    if not (isinstance(request.scope.get("route"), PageRoute) or wants_page(request)):
        return await error_reply(request, error)
    if isinstance(error, HTTPException):
        error = not_found("such page", "Check the address.")
    return await anyio.to_thread.run_sync(_explain, request, as_api_error(error))


class Assets(StaticFiles):
    """The static files."""

    def file_response(self, *arguments: Any, **keywords: Any) -> Response:
        response = super().file_response(*arguments, **keywords)
        # A browser asks each time, so that after an upgrade no old script meets a new page.
        response.headers["Cache-Control"] = "no-cache"
        return response
