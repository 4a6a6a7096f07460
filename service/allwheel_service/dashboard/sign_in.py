"""Signing in. A cookie holds the token, and counts for a write only if that comes from one of our own pages."""

from typing import Annotated
from urllib.parse import quote, unquote, urlsplit

from fastapi import APIRouter, Form, Query, Request, Response
from fastapi.responses import RedirectResponse
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from allwheel_service.dashboard.rendering import render
from allwheel_service.dashboard.responses import PageRoute, html_response, is_from_script, viewer_of
from allwheel_service.errors import ApiError
from allwheel_service.routes.access import TheFarm, base_url
from allwheel_service.tokens import find_caller

router = APIRouter(route_class=PageRoute, include_in_schema=False, max_body_size=2**14)

_COOKIE_SECONDS = 14 * 24 * 3600
_Destination = Annotated[str, Query(alias="next")]


class CookieMiddleware:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        request = Request(scope)
        if request.method in ("GET", "HEAD") or _is_from_our_page(request):
            request.state.secret = unquote(request.cookies.get(_cookie_name(request), ""))

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                # Logs and built files are users' content.
                headers["X-Content-Type-Options"] = "nosniff"
                if is_from_script(request):
                    # The page shows the refusal, and the browser would put its password box over it.
                    del headers["WWW-Authenticate"]
            await send(message)

        await self._app(scope, receive, send_with_headers)


def _is_from_our_page(request: Request) -> bool:
    """SameSite is not enough: to a browser, another port or a sibling host is the same site."""
    if site := request.headers.get("sec-fetch-site"):
        return site == "same-origin"
    # Browsers send that header only over HTTPS and on loopback.
    origin = request.headers.get("origin", "").partition("://")[2]
    return bool(origin) and origin in (request.headers.get("host"), urlsplit(base_url(request)).netloc)


def _cookie_name(request: Request) -> str:
    """Cookies ignore ports, and two farms may share a host."""
    port = request.headers.get("host", "").rpartition(":")[2]
    return f"allwheel-{port}" if port.isascii() and port.isdigit() else "allwheel"


def _check_origin(request: Request) -> None:
    if not _is_from_our_page(request):
        message = "The form was sent from another site. Behind a proxy, set ALLWHEEL_PUBLIC_URL to the farm's address."
        raise ApiError(403, "forbidden", message)


def _form(request: Request, farm: TheFarm, problem: str = "") -> Response:
    html = render("sign_in.html", viewer_of(request), problem=problem, private=farm.settings.private)
    return html_response(html, 403 if problem else 200)


@router.get("/sign-in")
def sign_in_page(request: Request, farm: TheFarm) -> Response:
    return _form(request, farm)


@router.post("/sign-in")
def sign_in(
    request: Request, farm: TheFarm, token: Annotated[str, Form()] = "", destination: _Destination = ""
) -> Response:
    _check_origin(request)
    secret = token.strip()
    with farm.database.reading() as session:
        caller = find_caller(session, secret)
    if not caller:
        return _form(request, farm, "The token is unknown or revoked. Ask the farm's operator for a new one.")
    if not caller.has("read"):
        return _form(request, farm, "That is a worker's token. Use one with the read, upload or admin role.")
    # Whatever follows "./" stays on this host.
    response = RedirectResponse("./" + destination.lstrip("/\\"), 303)
    is_secure = request.headers.get("origin", "").startswith("https:")
    response.set_cookie(_cookie_name(request), quote(secret, safe=""), _COOKIE_SECONDS, secure=is_secure, httponly=True)
    return response


@router.post("/sign-out")
def sign_out(request: Request) -> Response:
    _check_origin(request)
    response = RedirectResponse("./", 303)
    response.delete_cookie(_cookie_name(request))
    return response
