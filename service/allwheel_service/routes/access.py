"""What a route can ask for: the farm, a view of it, and a caller with a role."""

import base64
from collections.abc import Callable, Iterator
from typing import Annotated

from fastapi import Depends, Request
from fastapi.security import HTTPBearer

from allwheel._client.operator_resources import Role
from allwheel_service.errors import ApiError
from allwheel_service.farm import Farm
from allwheel_service.tokens import Caller, find_caller
from allwheel_service.views import Views

# It only describes the scheme in OpenAPI.
_DOCUMENTED = Depends(HTTPBearer(auto_error=False, scheme_name="token"))
# Each keeps one of the database's 20 connections while it waits for a thread, or for a second connection. If they kept
# all, every thread would wait for one, and no request could go on.
_VIEWS_AT_ONCE = 12


async def _farm(request: Request) -> Farm:
    farm: Farm = request.app.state.farm
    return farm


TheFarm = Annotated[Farm, Depends(_farm)]


def base_url(request: Request) -> str:
    return str(request.app.state.farm.settings.public_url or request.base_url).rstrip("/")


def _views(request: Request, farm: TheFarm) -> Iterator[Views]:
    with farm.database.reading() as session:
        yield Views(farm, session, base_url(request), lambda: find_caller(session, presented_secret(request)))


def presented_secret(request: Request) -> str:
    scheme, _, value = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return value.strip()
    if scheme.lower() != "basic":
        # Whoever sets this has made sure that the request is not from another site.
        return str(getattr(request.state, "secret", ""))
    # A browser adds remembered Basic credentials to another site's form too. pip, uv and twine send no Origin.
    if request.method not in ("GET", "HEAD") and "origin" in request.headers:
        raise ApiError(403, "forbidden", "From a browser, send the token as 'Authorization: Bearer TOKEN'.")
    try:
        user, _, password = base64.b64decode(value).decode().partition(":")
    except ValueError:
        return value
    return password or user


def authenticate(request: Request, farm: Farm, role: Role) -> Caller:
    secret = presented_secret(request)
    if not secret:
        message = "This needs a token. Set ALLWHEEL_TOKEN, or send the header 'Authorization: Bearer TOKEN'."
        raise ApiError(401, "no_token", message)
    with farm.database.reading() as session:
        caller = find_caller(session, secret)
    if not caller:
        raise ApiError(401, "bad_token", "The token is unknown or revoked. Ask the farm's operator for a new one.")
    caller.check_role(role)
    return caller


def _caller_with(role: Role) -> Callable[..., Caller]:
    def dependency(request: Request, farm: TheFarm, _: Annotated[object, _DOCUMENTED]) -> Caller:
        return authenticate(request, farm, role)

    return dependency


def check_reader(request: Request, farm: TheFarm, _: Annotated[object, _DOCUMENTED]) -> None:
    if farm.settings.private:
        authenticate(request, farm, "read")


MAY_READ = Depends(check_reader)
IS_ADMIN = Depends(_caller_with("admin"))
IS_WORKER = Depends(_caller_with("worker"))
Uploader = Annotated[Caller, Depends(_caller_with("upload"))]
# The connection goes back to the pool when the route returns, not when a slow client has read the reply.
TheViews = Annotated[Views, Depends(_views, scope="function", max_concurrency=_VIEWS_AT_ONCE)]
