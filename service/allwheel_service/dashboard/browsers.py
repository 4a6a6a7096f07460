"""What changes when a request comes from a browser.

It signs in by the cookie alone, and keeps nothing private in its cache.
"""

from urllib.parse import unquote, urlsplit

from fastapi import Request
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from allwheel_service.routes.access import base_url, is_private


class BrowserMiddleware:
    """Takes the token from the cookie, and gives each reply the headers that a browser needs."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        request = Request(scope)
        if request.method in ("GET", "HEAD") or is_from_our_page(request):
            request.state.secret = unquote(request.cookies.get(cookie_name(request), ""))
        is_browser = _is_browser(request)
        if is_browser and request.headers.get("authorization", "").lower().startswith("basic "):
            # A browser repeats what was typed into its password box until it is closed, whoever
            # signs out or in.
            del MutableHeaders(scope=scope)["authorization"]

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                # Logs and built files are users' content.
                headers["X-Content-Type-Options"] = "nosniff"
                if is_browser:
                    del headers["WWW-Authenticate"]
                    is_asset = request.url.path.startswith("/static")
                    if is_private(request) and "etag" in headers and not is_asset:
                        headers["Cache-Control"] = "no-store"
            await send(message)

        await self._app(scope, receive, send_with_headers)


def _is_browser(request: Request) -> bool:
    headers = request.headers
    # Browsers send the first only over HTTPS and on loopback. PowerShell calls itself Mozilla, but
    # names no language.
    is_mozilla = (
        headers.get("user-agent", "").startswith("Mozilla/") and "accept-language" in headers
    )
    return (
        "sec-fetch-site" in headers or is_mozilla or headers.get("x-requested-with") == "dashboard"
    )


def _origin_host(request: Request) -> str:
    return request.headers.get("origin", "").partition("://")[2]


def is_from_script(request: Request) -> bool:
    return "x-requested-with" in request.headers


def wants_page(request: Request) -> bool:
    """Whether a person has opened the address in a browser.

    A browser's scripts want JSON, and some programs, such as Java's, put HTML first as a browser
    does.
    """
    puts_html_first = request.headers.get("accept", "").startswith("text/html,")
    return request.method == "GET" and puts_html_first and _is_browser(request)


def is_from_our_page(request: Request) -> bool:
    """Whether one of the dashboard's own pages sent the request.

    SameSite is not enough: to a browser, another port or a sibling host is the same site.
    """
    if site := request.headers.get("sec-fetch-site"):
        return site == "same-origin"
    origin = _origin_host(request)
    return bool(origin) and origin in (
        request.headers.get("host"),
        urlsplit(base_url(request)).netloc,
    )


def cookie_name(request: Request) -> str:
    """The name holds the port, as cookies ignore ports and two farms may share a host."""
    port = request.headers.get("host", "").rpartition(":")[2]
    return f"allwheel-{port}" if port.isascii() and port.isdigit() else "allwheel"


def cookie_path(request: Request) -> str:
    """The cookie's path.

    Behind a proxy's prefix, the token must not go to the host's other applications.
    """
    public = urlsplit(base_url(request))
    return f"{public.path}/" if _origin_host(request) == public.netloc else "/"
