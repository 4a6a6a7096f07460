"""The reply that sends a stored file, or a range of it."""

import logging
import re
from collections.abc import AsyncIterator, Generator
from contextlib import closing
from email.utils import formatdate
from http import HTTPStatus

from fastapi import Request, Response
from fastapi.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from allwheel_service.errors import ApiError
from allwheel_service.routes.access import in_pool
from allwheel_service.store import LostFileError, Store, StoreUnavailableError

_log = logging.getLogger("allwheel.store")


class Download(Response):
    """A reply with a stored file.

    It asks the store only once the route has returned, and so has given up its connection to the
    database.
    """

    def __init__(
        self,
        store: Store,
        sha256: str,
        media_type: str,
        headers: dict[str, str],
        if_lost: ApiError | None,
    ) -> None:
        super().__init__(headers={**headers, "Accept-Ranges": "bytes"}, media_type=media_type)
        self._store = store
        self._sha256 = sha256
        self._if_lost = if_lost

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await self._reply(Request(scope), receive, send)
        except LostFileError as error:
            raise self._if_lost or error from None

    async def _reply(self, request: Request, receive: Receive, send: Send) -> None:
        entry = await in_pool(request, "store", lambda: self._store.whole(self._sha256))
        self.headers["Last-Modified"] = formatdate(entry.modified, usegmt=True)
        is_same = request.headers.get("if-range") in (
            None,
            self.headers["ETag"],
            self.headers["Last-Modified"],
        )
        part = _asked_part(request.headers.get("range", ""), entry.size) if is_same else None
        if part is not None and not part:
            beyond = Response(
                None,
                HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE,
                {"Content-Range": f"bytes */{entry.size}"},
            )
            return await beyond(request.scope, receive, send)
        self.headers["Content-Length"] = str(len(part) if part else entry.size)
        if part:
            self.status_code = HTTPStatus.PARTIAL_CONTENT
            self.headers["Content-Range"] = f"bytes {part.start}-{part.stop - 1}/{entry.size}"
        if request.method == "HEAD":
            return await super().__call__(request.scope, receive, send)
        with closing(
            self._store.chunks(self._sha256, None if part == range(entry.size) else part)
        ) as chunks:
            return await self._stream(request, chunks, receive, send)

    async def _stream(
        self, request: Request, chunks: Generator[bytes], receive: Receive, send: Send
    ) -> None:
        async def following() -> bytes:
            return await in_pool(request, "store", lambda: next(chunks, b""))

        async def body(chunk: bytes) -> AsyncIterator[bytes]:
            left = int(self.headers["Content-Length"])
            while chunk:
                yield chunk
                left -= len(chunk)
                # The connection's next request, which may be a heartbeat, must not wait for the
                # store's threads.
                chunk = await following() if left > 0 else b""

        # Until the first chunk is here, a failure can still have its own status.
        response = StreamingResponse(body(await following()), self.status_code, self.headers)
        try:
            await response(request.scope, receive, send)
        except (LostFileError, StoreUnavailableError) as error:
            # The server then drops the connection, short of the stated length.
            _log.error("A download was broken off. %s", error.detail)


def _asked_part(header: str, size: int) -> range | None:
    """The bytes that a Range header asks for.

    Empty if it lies beyond the file. None for all of the file, which is also a right answer to
    several ranges.
    """
    found = re.fullmatch(r"bytes=\s*([0-9]{0,20})-([0-9]{0,20})\s*", header, re.IGNORECASE)
    if not found or not any(found.groups()):
        return None
    first, last = found.groups()
    if not first:
        return range(max(size - int(last), 0), size)
    return range(int(first), min(int(last) + 1, size) if last else size)
