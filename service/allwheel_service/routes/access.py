"""What a route can ask for: the farm, a view of it, a caller with a role, and a thread."""

import base64
import ipaddress
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Annotated, Literal, TypeVar
from urllib.parse import urlsplit

import anyio.from_thread
import anyio.to_thread
from fastapi import Depends, Request, Response
from fastapi.security import HTTPBearer
from packaging.utils import canonicalize_name

from allwheel._api import PROTOCOL_VERSION, VERSION_HEADER
from allwheel._api.builds import Build
from allwheel._api.operators import Role
from allwheel_service.auth.tokens import UNKNOWN_TOKEN, Caller, find_caller
from allwheel_service.errors import ApiError
from allwheel_service.farm import Farm
from allwheel_service.settings import ServiceSettings
from allwheel_service.views import Views, open_views

# It only describes the scheme in OpenAPI.
_DOCUMENTED = Depends(HTTPBearer(auto_error=False, scheme_name="token"))
# Each keeps one of the database's 20 connections while it waits for a thread, or for a second
# connection. If they kept all, every thread would wait for one, and no request could go on.
_VIEWS_AT_ONCE = 12
_FORWARDING_HEADERS = ("forwarded", "via", "x-forwarded-", "x-real-ip")


_Result = TypeVar("_Result")
Pool = Literal["unpacking", "upstream", "store"]
# Unpacking takes a core, and memory for each file's name. The others only wait.
POOL_SIZES: dict[Pool, int] = {"unpacking": 2, "upstream": 200, "store": 40}


async def _farm(request: Request) -> Farm:
    farm: Farm = request.app.state.farm
    return farm


TheFarm = Annotated[Farm, Depends(_farm)]


def settings_for(request: Request) -> ServiceSettings:
    """The settings that hold for this request, which are stricter if it came from outside.

    A farm on loopback learns only from the request that it stands behind a proxy.
    """
    settings: ServiceSettings = request.app.state.farm.settings
    # A bare proxy_pass in nginx adds no header, but speaks HTTP/1.0, as no browser or installer
    # does.
    is_forwarded = request.scope["http_version"] == "1.0"
    is_forwarded |= any(name.startswith(_FORWARDING_HEADERS) for name in request.headers)
    return (
        settings.when_exposed()
        if is_forwarded or not is_loopback(request.headers.get("host", ""))
        else settings
    )


def is_loopback(host: str) -> bool:
    """Whether a Host header names this machine by its text alone.

    Any site can point a name of its own at 127.0.0.1.
    """
    try:
        name = urlsplit(f"//{host}").hostname or ""
        return name == "localhost" or ipaddress.ip_address(name).is_loopback
    except ValueError:
        return False


def is_private(request: Request) -> bool:
    return bool(settings_for(request).private)


def allows_host_runner(request: Request) -> bool:
    return settings_for(request).allow_host_runner is not False


def is_other_version(request: Request) -> bool:
    """Whether the caller is a client or worker of another Allwheel.

    Other programs, such as curl, have no version.
    """
    # The first releases state none, and are known by their HTTP library.
    is_ours = VERSION_HEADER in request.headers or request.headers.get("user-agent", "").startswith(
        "python-httpx"
    )
    return is_ours and request.headers.get(VERSION_HEADER) != PROTOCOL_VERSION


def check_version(request: Request, response: Response) -> None:
    """Refuses another version's client or worker, and states ours in the reply."""
    if is_other_version(request):
        message = (
            "This farm runs another version of Allwheel. Install the farm's version here. "
            f"A program of your own must send the header '{VERSION_HEADER}: {PROTOCOL_VERSION}'."
        )
        raise ApiError(409, "other_version", message)
    response.headers[VERSION_HEADER] = PROTOCOL_VERSION


def base_url(request: Request) -> str:
    return str(request.app.state.farm.settings.public_url or request.base_url).rstrip("/")


async def in_pool(request: Request, pool: Pool, action: Callable[[], _Result]) -> _Result:
    """Runs something slow on threads of its own kind, so that it cannot starve the heartbeats."""
    return await anyio.to_thread.run_sync(action, limiter=request.app.state.pools[pool])


async def start_build(
    request: Request, caller: Caller, pool: Pool, start: Callable[[], int]
) -> Build:
    """Runs `start`, which gives a build's number, and returns that build."""

    def start_and_read() -> Build:
        asked_at = time.time()
        number = start()
        with open_views(request.app.state.farm, base_url(request), caller) as views:
            build = views.build(str(number))
        return build.model_copy(update={"reused": build.created_at.timestamp() < asked_at})

    return await in_pool(request, pool, start_and_read)


def presented_secret(request: Request) -> str:
    """A request's token, from a bearer header, a password or a cookie. Empty if it has none."""
    scheme, _, value = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return value.strip()
    if scheme.lower() != "basic":
        # Whoever sets this has made sure that the request is not from another site.
        return str(getattr(request.state, "secret", ""))
    # A browser adds remembered Basic credentials to another site's form too. pip, uv and twine send
    # no Origin.
    if request.method not in ("GET", "HEAD") and "origin" in request.headers:
        raise ApiError(
            403, "forbidden", "From a browser, send the token as 'Authorization: Bearer TOKEN'."
        )
    try:
        user, _, password = base64.b64decode(value).decode().partition(":")
    except ValueError:
        return value
    return password or user


def authenticate(request: Request, farm: Farm, role: Role) -> Caller:
    """The caller of a request that has a valid token with `role`. Any other request is refused."""
    secret = presented_secret(request)
    if not secret:
        raise ApiError(
            401,
            "no_token",
            "This needs a token. Set ALLWHEEL_TOKEN, or send the header"
            " 'Authorization: Bearer TOKEN'.",
        )
    with farm.database.reading() as session:
        caller = find_caller(session, secret)
    if not caller:
        raise ApiError(401, "bad_token", UNKNOWN_TOKEN)
    caller.check_role(role)
    return replace(
        caller,
        is_confined=bool(caller.projects) and is_private(request),
        needs_isolation=not allows_host_runner(request),
    )


def _caller_with(role: Role) -> Callable[..., Caller]:
    def dependency(request: Request, farm: TheFarm, _: Annotated[object, _DOCUMENTED]) -> Caller:
        has_left = partial(anyio.from_thread.run, request.is_disconnected)
        return replace(authenticate(request, farm, role), has_left=has_left)

    return dependency


def reader_of(request: Request, farm: Farm) -> Caller | None:
    """Who asks. Only a private farm refuses a request that has no reader's token."""
    try:
        return authenticate(request, farm, "read")
    except ApiError:
        if is_private(request):
            raise
        return None


def _check_reader(
    request: Request, farm: TheFarm, _: Annotated[object, _DOCUMENTED]
) -> Caller | None:
    reader, project = reader_of(request, farm), request.path_params.get("project")
    # The index decides for itself, as a project's installers need its dependencies too.
    is_index = request.scope["path"].startswith("/simple/")
    if reader and reader.is_confined and project and not is_index:
        reader.check_project(canonicalize_name(project))
    return reader


MAY_READ = Depends(_check_reader)
TheReader = Annotated[Caller | None, MAY_READ]


def _views(request: Request, farm: TheFarm, reader: TheReader) -> Iterator[Views]:
    with open_views(farm, base_url(request), reader) as views:
        yield views


IS_ADMIN = Depends(_caller_with("admin"))
IS_WORKER = Depends(_caller_with("worker"))
Uploader = Annotated[Caller, Depends(_caller_with("upload"))]
# The connection goes back to the pool when the route returns, not when a slow client has read the
# reply.
TheViews = Annotated[Views, Depends(_views, scope="function", max_concurrency=_VIEWS_AT_ONCE)]
