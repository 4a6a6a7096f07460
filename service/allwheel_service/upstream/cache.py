"""The last copy of each of the upstream's pages, and when to ask for a new one."""

import hashlib
import logging
import tempfile
import threading
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path
from typing import Literal, TypeVar

from pydantic import ValidationError

from allwheel._fetch.pages import ListedFile, ProjectPage
from allwheel_service.settings import ServiceSettings
from allwheel_service.store import LostFileError, StoreUnavailableError
from allwheel_service.store.backend import put_bytes
from allwheel_service.store.places import backend_for
from allwheel_service.upstream.connection import UpstreamClient, UpstreamError, require_success

_PAGES_IN_MEMORY = 256
_MOST_COPIES = 20_000
_MOST_BYTES = 2 * 2**30
# With a copy at hand, an installer waits for this part of the timeout.
_PATIENCE = 0.25
# A copy that is in use is written again this often, which keeps it from expiring.
_REWRITE_SECONDS = 3600

Freshness = Literal["known", "recent", "current"]
"""How new an answer must be: the last one, at most a few seconds old, or asked for now."""

_Result = TypeVar("_Result")
_log = logging.getLogger("allwheel.upstream")


@dataclass
class _Copy:
    """The last copy of one page, and the state of the requests for it."""

    page: ProjectPage | None = None
    request: "Future[ProjectPage | None] | None" = None
    """The latest. All who ask meanwhile share it."""
    asked_at: float = 0
    answered_at: float = 0
    stored_at: float | None = None
    lock: threading.Lock = field(default_factory=threading.Lock)


class Upstream:
    """The upstream index, behind a cache.

    Names must be normalised and valid. Never call it inside a database transaction: it may take
    seconds.
    """

    def __init__(self, settings: ServiceSettings, url: str, scratch: Path) -> None:
        self.connection = UpstreamClient(
            url, settings.upstream_timeout_seconds, settings.upstream_password_file
        )
        self._demand: dict[str, tuple[ProjectPage, int]] = {}
        self._failed_name = ""
        self._settings = settings
        self._scratch = scratch
        self._copies = backend_for(settings, "upstream")
        self._lock = threading.Lock()
        self._copy = lru_cache(_PAGES_IN_MEMORY)(self._stored_copy)
        self._hashing: dict[str, tuple[Future[str], float]] = {}
        """By file name, the latest request for a hash, and its time."""
        self._hashes: dict[str, str] = {}

    @property
    def answers(self) -> bool:
        """Whether the latest request for a page succeeded."""
        return not self._failed_name

    def try_again(self) -> None:
        """Repeats the latest request if it failed, and does not wait for the answer."""
        if self._failed_name:
            _in_background(partial(self.page, self._failed_name))

    def page(self, name: str) -> ProjectPage | None:
        """A project's page, at most a few seconds old.

        None if there is no such project. If the upstream fails or is slow, the last copy, or else
        UpstreamError.
        """
        copy = self._copy(name)
        with copy.lock:
            is_due = time.monotonic() - copy.answered_at >= self._settings.upstream_cache_seconds
            if not copy.request or (copy.request.done() and is_due):
                copy.asked_at = time.monotonic()
                copy.request = _in_background(partial(self._renew, name, copy))
            request, known = copy.request, copy.page
        seconds = self._settings.upstream_timeout_seconds
        try:
            request.result(
                copy.asked_at + seconds * _PATIENCE - time.monotonic() if known else None
            )
        except (UpstreamError, TimeoutError):
            # Another service may have stored one since this one looked.
            if not (known := known or self._stored_copy(name).page):
                raise
            return known
        return copy.page

    def current_page(self, name: str) -> ProjectPage | None:
        """A project's page as the upstream has it now, and never a last copy."""
        return self._renew(name, self._copy(name))

    def last_copy(self, name: str) -> ProjectPage | None:
        """A project's page as it was last seen, without a request."""
        return self._copy(name).page

    def count_request(self, page: ProjectPage) -> None:
        """Counts an installer's request in memory, so that it does not wait for the database."""
        with self._lock:
            _, before = self._demand.get(page.name, (page, 0))
            self._demand[page.name] = page, before + 1

    def take_requests(self) -> Iterable[tuple[ProjectPage, int]]:
        """Each page that was served since the last call, and how often."""
        with self._lock:
            demand, self._demand = self._demand, {}
        return demand.values()

    def _renew(self, name: str, copy: _Copy) -> ProjectPage | None:
        try:
            page = self.connection.page(name, copy.page)
        except UpstreamError as error:
            if self.answers:
                _log.warning("For %s: %s The last copies of its pages are served.", name, error)
            self._failed_name = name
            raise
        finally:
            copy.answered_at = time.monotonic()
        self._failed_name = ""
        self._store(name, copy, page)
        copy.page = page
        return page

    def _key(self, name: str) -> str:
        # Another upstream's copies are never used.
        return hashlib.sha256(f"{self.connection.url} {name}".encode()).hexdigest()

    def _read(self, name: str) -> bytes:
        """A stored copy. Empty if there is none, or the store is away."""
        with suppress(LostFileError, StoreUnavailableError):
            return b"".join(self._copies.read(self._key(name)))
        return b""

    def _stored_copy(self, name: str) -> _Copy:
        with suppress(ValidationError):
            return _Copy(ProjectPage.model_validate_json(self._read(name)))
        return _Copy()

    def _store(self, name: str, copy: _Copy, page: ProjectPage | None) -> None:
        is_fresh = (
            copy.stored_at is not None and time.monotonic() - copy.stored_at < _REWRITE_SECONDS
        )
        if page is copy.page and (is_fresh or not page):
            return
        copy.stored_at = None
        with _or_in_memory():
            if page:
                text = page.model_dump_json(exclude_defaults=True)
                put_bytes(self._copies, self._key(name), text.encode(), self._scratch)
            else:
                self._copies.delete(self._key(name))
            copy.stored_at = time.monotonic()

    def sha256_of(self, files: Collection[ListedFile], freshness: Freshness) -> dict[str, str]:
        """Hashes files whose page states no SHA-256. A file is checked as often as a page is.

        The result is by file name. A file that cannot be had soon keeps its last hash, if any. For
        a current one, that is an UpstreamError.
        """
        if freshness == "current":
            return {file.filename: self._find_sha256(file) for file in files}
        due = time.monotonic() - self._settings.upstream_cache_seconds
        names = [file.filename for file in files]
        with self._lock:
            for file in files:
                request, asked_at = self._hashing.get(file.filename, (None, due))
                if not request or (freshness == "recent" and request.done() and asked_at <= due):
                    request = _in_background(partial(self._find_sha256, file))
                    self._hashing[file.filename] = request, time.monotonic()
        if freshness == "recent":
            patience = self._settings.upstream_timeout_seconds * _PATIENCE
            wait([self._hashing[name][0] for name in names], patience)
        return {name: self._hashes[name] for name in names if self._hashes.get(name)}

    def _find_sha256(self, file: ListedFile) -> str:
        """Downloads the file, unless the upstream says that it is the one that was hashed."""
        key = f"files/{file.filename}"
        sha256, _, known = self._read(key).decode().partition(" ")
        self._hashes.setdefault(file.filename, sha256)
        with self.connection.opening(file.url) as response:
            require_success(response)
            stamp = response.headers.get("etag") or response.headers.get("last-modified") or ""
        if not (stamp and stamp == known):
            with tempfile.TemporaryDirectory(dir=self._scratch) as folder:
                path = Path(folder, "file")
                sha256 = self.connection.download(file, path, self._settings.wheel_limit)
            with _or_in_memory():
                put_bytes(self._copies, self._key(key), f"{sha256} {stamp}".encode(), self._scratch)
        self._hashes[file.filename] = sha256
        return sha256

    def forget_copies(self, unused_since: float) -> None:
        """Deletes the copies that have not been used since then.

        Also the least recently used beyond the limits, since any reader can ask for every page
        there is.
        """
        size = 0
        with suppress(StoreUnavailableError):
            for count, entry in enumerate(
                sorted(self._copies.entries(), key=lambda each: -each.modified), 1
            ):
                size += entry.size
                if entry.modified < unused_since or count > _MOST_COPIES or size > _MOST_BYTES:
                    self._copies.delete(entry.key)


@contextmanager
def _or_in_memory() -> Iterator[None]:
    """Goes on without a stored copy if it cannot be written."""
    try:
        yield
    except (OSError, StoreUnavailableError) as error:
        _log.warning(
            "A copy from the upstream is kept in memory only: %s", getattr(error, "detail", error)
        )


def _in_background(action: Callable[[], _Result]) -> "Future[_Result]":
    """Runs `action` on a thread of its own.

    Not in a pool, whose threads would keep a stopping service waiting for the upstream.
    """
    future: Future[_Result] = Future()

    def run() -> None:
        try:
            future.set_result(action())
        except Exception as error:  # Whoever waits gets it.
            future.set_exception(error)

    threading.Thread(target=run, name="upstream", daemon=True).start()
    return future
