"""Whose a name is, and the files of the upstream that the farm passes on."""

from collections.abc import AsyncIterator
from contextlib import ExitStack
from http import HTTPStatus
from typing import Annotated

import httpx2
from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import StreamingResponse

from allwheel._api.upstream import Name, NameRequest
from allwheel_service import names
from allwheel_service.errors import not_found
from allwheel_service.farm import Farm
from allwheel_service.routes.access import IS_ADMIN, MAY_READ, TheFarm, in_pool
from allwheel_service.upstream.connection import require_success

router = APIRouter(tags=["Upstream"], dependencies=[MAY_READ])

_PASSED_ON = ("range", "if-range")
_PASSED_BACK = ("content-length", "content-range", "accept-ranges", "etag", "last-modified")


@router.get("/api/v1/names/{project}")
async def get_name(project: str, request: Request, farm: TheFarm) -> Name:
    """Says whether the index lists the upstream's files for a name."""
    return await in_pool(
        request, "upstream", lambda: names.status_of(farm, names.valid_name(project))
    )


@router.put("/api/v1/names/{project}", dependencies=[IS_ADMIN])
def decide_name(project: str, body: NameRequest, farm: TheFarm) -> Name:
    """Makes a name private or mixed, whatever its sources are.

    Uploads may then use it. Needs the admin role.
    """
    return names.decide(farm, project, body.private)


@router.delete("/api/v1/names/{project}", dependencies=[IS_ADMIN])
def undo_name(project: str, farm: TheFarm) -> Name:
    """Takes back an admin's decision. Needs the admin role."""
    return names.decide(farm, project, None)


async def _closed_after_reply() -> AsyncIterator[ExitStack]:
    with ExitStack() as stack:
        yield stack


@router.api_route(
    "/files/upstream/{project}/{filename}", methods=["GET", "HEAD"], include_in_schema=False
)
async def upstream_file(
    project: str,
    filename: str,
    request: Request,
    farm: TheFarm,
    stack: Annotated[ExitStack, Depends(_closed_after_reply)],
) -> Response:
    """Passes on one of the upstream's files, whose own link would need or show credentials."""

    def open_file() -> httpx2.Response:
        url = _linked_url(farm, names.valid_name(project), filename)
        headers = {name: request.headers[name] for name in _PASSED_ON if name in request.headers}
        # Also for HEAD, which a URL that is signed for GET refuses.
        return stack.enter_context(names.upstream_of(farm).connection.opening(url, headers))

    response = await in_pool(request, "upstream", open_file)
    if response.status_code != HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
        require_success(response)

    async def body() -> AsyncIterator[bytes]:
        chunks = response.iter_raw(2**18)
        while request.method == "GET" and (
            chunk := await in_pool(request, "upstream", lambda: next(chunks, b""))
        ):
            yield chunk

    headers = {name: response.headers[name] for name in _PASSED_BACK if name in response.headers}
    headers["Cache-Control"] = "private, max-age=31536000"
    return StreamingResponse(body(), response.status_code, headers, "application/octet-stream")


def _linked_url(farm: Farm, name: str, filename: str) -> str:
    """The upstream's URL of a file, which must be one that the project's page links to."""
    upstream, listed_name = farm.upstream, filename.removesuffix(".metadata")
    if upstream and not names.status_of(farm, name).private:
        # Not the last copy: its links may have expired, and a lock file's installer asks for no
        # page.
        page = upstream.page(name)
        file = page.file_named(listed_name) if page else None
        if file and upstream.connection.is_proxied(file):
            if listed_name == filename:
                return file.url
            if file.core_metadata:
                path, mark, query = file.url.partition("?")
                return f"{path}.metadata{mark}{query}"
    raise not_found(f"upstream file {filename!r}", f"The index at /simple/{name}/ lists them.")
