"""An HTTP client that no slow server can hold for long.

The library's own timeout starts anew with every byte, so it never ends a reply that trickles.
"""

import time
from typing import Any

import httpx2

# A reply earns more time as it arrives, so that one deadline suits a page and a large wheel.
_BYTES_PER_SECOND = 100_000


def client_with_deadline(*, silence: float, deadline: float) -> httpx2.Client:
    """A client that raises `httpx2.TimeoutException` for a silent or a trickling server.

    The whole of a reply, headers too, may take `deadline` seconds, and ten more for each megabyte.
    """

    def trace(event: str, info: dict[str, Any]) -> None:
        if event.endswith((".connect_tcp.complete", ".start_tls.complete")):
            _limit(info["return_value"], deadline)

    return httpx2.Client(
        timeout=silence,
        # A download keeps its connection for long, and must not make pages wait for one.
        limits=httpx2.Limits(max_keepalive_connections=20),
        event_hooks={"request": [lambda request: request.extensions.update(trace=trace)]},
    )


def _limit(stream: Any, deadline: float) -> None:
    """Makes a connection count the time that it waits for each reply.

    Time between reads does not count: it is that of the installer to which a file is passed on.
    """
    read, write, left = stream.read, stream.write, deadline

    def write_request(buffer: bytes, timeout: float) -> None:
        nonlocal left
        left = deadline
        write(buffer, timeout)

    def read_reply(max_bytes: int, timeout: float) -> bytes:
        nonlocal left
        if left <= 0:
            raise httpx2.ReadTimeout("The reply came too slowly.")
        started = time.monotonic()
        data: bytes = read(max_bytes, min(timeout, left))
        left += len(data) / _BYTES_PER_SECOND - (time.monotonic() - started)
        return data

    stream.read, stream.write = read_reply, write_request
