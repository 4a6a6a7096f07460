"""Signing in.

A cookie holds the token, and counts for a write only if that comes from one of our own pages.
"""

from contextlib import suppress
from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, Form, Query, Request, Response
from fastapi.responses import RedirectResponse

from allwheel_service.auth.tokens import UNKNOWN_TOKEN, find_caller
from allwheel_service.dashboard.browsers import (
    cookie_name,
    cookie_path,
    is_from_our_page,
    is_from_script,
)
from allwheel_service.dashboard.rendering import render
from allwheel_service.dashboard.responses import PageRoute, html_response, viewer_of
from allwheel_service.errors import ApiError
from allwheel_service.routes.access import TheFarm, authenticate

router = APIRouter(route_class=PageRoute, include_in_schema=False, max_body_size=2**14)

_COOKIE_SECONDS = 14 * 24 * 3600
_Destination = Annotated[str, Query(alias="next")]


def _check_origin(request: Request) -> None:
    if not is_from_our_page(request):
        message = (
            "The form was sent from another site. Behind a proxy, set ALLWHEEL_PUBLIC_URL to the"
            " farm's address."
        )
        raise ApiError(403, "forbidden", message)


def _form(request: Request, problem: str = "") -> Response:
    html = render("sign_in.html", viewer_of(request), problem=problem)
    return html_response(html, 403 if problem else 200)


def _go_to(destination: str) -> Response:
    # Whatever follows "./" stays on this host.
    return RedirectResponse("./" + destination.lstrip("/\\"), 303)


@router.get("/sign-in")
def sign_in_page(
    request: Request, farm: TheFarm, destination: _Destination = "", switch: bool = False
) -> Response:
    """Whoever has signed in meanwhile, as in another tab, goes on unless they came to `switch`."""
    with suppress(ApiError):
        if not switch and authenticate(request, farm, "read"):
            return _go_to(destination)
    return _form(request)


@router.post("/sign-in")
def sign_in(
    request: Request,
    farm: TheFarm,
    token: Annotated[str, Form()] = "",
    destination: _Destination = "",
) -> Response:
    _check_origin(request)
    secret = token.strip()
    with farm.database.reading() as session:
        caller = find_caller(session, secret)
    if not caller:
        return _form(request, UNKNOWN_TOKEN)
    if not caller.has("read"):
        return _form(
            request, "That is a worker's token. Use one with the read, upload or admin role."
        )
    response = _go_to(destination)
    is_secure = request.headers.get("origin", "").startswith("https:")
    name, path = cookie_name(request), cookie_path(request)
    response.set_cookie(
        name, quote(secret, safe=""), _COOKIE_SECONDS, path=path, secure=is_secure, httponly=True
    )
    return response


@router.post("/sign-out")
def sign_out(request: Request) -> Response:
    _check_origin(request)
    response = Response(status_code=204) if is_from_script(request) else RedirectResponse("./", 303)
    for path in {"/", cookie_path(request)}:
        response.delete_cookie(cookie_name(request), path)
    return response
