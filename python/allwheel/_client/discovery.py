"""How the command line finds a service that the same user runs on this machine, and its token."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import platformdirs

from allwheel._errors import NoAnswerError

ADMIN_TOKEN_FILE = "admin-token"
DEFAULT_URL = "http://127.0.0.1:8000"


def _folder() -> Path:
    return platformdirs.user_state_path("allwheel") / "services"


@contextmanager
def advertised(url: str, data_dir: Path) -> Iterator[None]:
    """Lets this user's commands find the service of this process."""
    note = _folder() / f"{os.getpid()}.json"
    # A service in a container may have no home to write to.
    with suppress(OSError):
        note.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        note.write_text(json.dumps({"url": url, "data_dir": str(data_dir.resolve())}))
    try:
        yield
    finally:
        with suppress(OSError):
            note.unlink()


def _local_services() -> dict[str, Path]:
    """The data folder of each running one, by URL."""
    services = {}
    for note in _folder().glob("*.json"):
        with suppress(OSError, ValueError):
            # Once a service is killed, another user's program could listen on its port.
            if Path("/proc", note.stem).stat().st_uid == os.getuid():
                fields = json.loads(note.read_text())
                services[fields["url"]] = Path(fields["data_dir"])
    return services


def default_url() -> str:
    """ALLWHEEL_URL, or else the local service of the data folder that `allwheel serve` would use.

    If no folder is named and just one service runs, it is that one.
    """
    if url := os.environ.get("ALLWHEEL_URL"):
        return url
    local, named = _local_services(), os.environ.get("ALLWHEEL_DATA_DIR")
    wanted = Path(named or platformdirs.user_data_path("allwheel")).resolve()
    if own := [url for url, data_dir in local.items() if data_dir == wanted]:
        return own[0]
    if named and DEFAULT_URL in local:
        raise NoAnswerError(
            f"No service runs on the data folder {wanted}. The one at {DEFAULT_URL} uses"
            f" {local[DEFAULT_URL]}.",
            advice="Start one with 'allwheel serve --port 0', or set ALLWHEEL_URL.",
        )
    return next(iter(local)) if len(local) == 1 and not named else DEFAULT_URL


def data_folder_of(url: str) -> Path | None:
    """A service's data folder, if the same user runs it on this machine."""
    parts = urlsplit(url)
    return _local_services().get(
        f"{parts.scheme}://{parts.netloc.replace('localhost:', '127.0.0.1:')}"
    )


def default_token(url: str) -> str:
    """A local service's admin token is given out only for that service's own URL."""
    if token := os.environ.get("ALLWHEEL_TOKEN"):
        return token
    data_dir = data_folder_of(url)
    with suppress(OSError):
        return (data_dir / ADMIN_TOKEN_FILE).read_text() if data_dir else ""
    return ""
