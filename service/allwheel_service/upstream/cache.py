"""The last copy of each of the upstream's pages, and when to ask for a new one."""

import hashlib
import logging
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from allwheel_service.settings import ServiceSettings
from allwheel_service.upstream.connection import Connection, UpstreamError
from allwheel_service.upstream.demand import Demand
from allwheel_service.upstream.pages import ListedFile, ProjectPage

_PAGES_IN_MEMORY = 256
_MOST_COPIES = 20_000
_MOST_BYTES = 2 * 2**30
# With a copy at hand, an installer waits for this part of the timeout.
_PATIENCE = 0.25

_Result = TypeVar("_Result")
_log = logging.getLogger("allwheel.upstream")


@dataclass
class _Copy:
    page: ProjectPage | None = None
    request: "Future[ProjectPage | None] | None" = None
    """The latest. All who ask meanwhile share it."""
    asked_at: float = 0
    answered_at: float = 0
    lock: threading.Lock = field(default_factory=threading.Lock)


class Upstream:
    """Names must be normalised and valid. Never call it inside a database transaction: it may take seconds."""

    def __init__(self, settings: ServiceSettings, url: str, scratch: Path) -> None:
        self.connection = Connection(url, settings.upstream_timeout_seconds)
        self.demand = Demand()
        self.answers = True
        """Whether the latest request for a page succeeded."""
        self._settings = settings
        self._scratch = scratch
        self._folder = settings.data_dir / "upstream"
        self._folder.mkdir(exist_ok=True)
        self._hashing_lock = threading.Lock()
        self._copy = lru_cache(_PAGES_IN_MEMORY)(self._stored_copy)
        self._hashing: dict[str, Future[str]] = {}

    def page(self, name: str) -> ProjectPage | None:
        """None if there is no such project. If the upstream fails or is slow, the last copy, or else UpstreamError."""
        copy = self._copy(name)
        with copy.lock:
            is_due = time.monotonic() - copy.answered_at >= self._settings.upstream_cache_seconds
            if not copy.request or (copy.request.done() and is_due):
                copy.asked_at = time.monotonic()
                copy.request = _in_background(partial(self._renew, name, copy))
            request, known = copy.request, copy.page
        seconds = self._settings.upstream_timeout_seconds
        try:
            request.result(copy.asked_at + seconds * _PATIENCE - time.monotonic() if known else None)
        except (UpstreamError, TimeoutError):
            if not known:
                raise
            return known
        return copy.page

    def current_page(self, name: str) -> ProjectPage | None:
        """Never a last copy."""
        return self._renew(name, self._copy(name))

    def last_copy(self, name: str) -> ProjectPage | None:
        return self._copy(name).page

    def _renew(self, name: str, copy: _Copy) -> ProjectPage | None:
        try:
            page = self.connection.page(name, copy.page)
        except UpstreamError as error:
            if self.answers:
                _log.warning("For %s: %s The last copies of its pages are served.", name, error)
            self.answers = False
            raise
        finally:
            copy.answered_at = time.monotonic()
        self.answers = True
        self._store(self._path(name), page, is_new=page is not copy.page)
        copy.page = page
        return page

    def _path(self, key: str) -> Path:
        # Another upstream's copies are never used.
        return self._folder / hashlib.sha256(f"{self.connection.url} {key}".encode()).hexdigest()

    def _stored_copy(self, name: str) -> _Copy:
        with suppress(FileNotFoundError, ValidationError):
            return _Copy(ProjectPage.model_validate_json(self._path(name).read_bytes()))
        return _Copy()

    def _store(self, path: Path, page: ProjectPage | None, *, is_new: bool) -> None:
        try:
            if not page:
                path.unlink(missing_ok=True)
            elif is_new or not path.exists():
                self._write(path, page.model_dump_json(exclude_defaults=True))
            else:
                path.touch()
        except OSError as error:
            _log.warning("A page's copy is kept in memory only: %s", error)

    def _write(self, path: Path, text: str) -> None:
        with tempfile.TemporaryDirectory(dir=self._scratch) as folder:
            Path(folder, "copy").write_text(text, encoding="utf-8")
            Path(folder, "copy").replace(path)

    def sha256_of(self, files: Sequence[ListedFile]) -> dict[str, str]:
        """By file name, for files whose page states none. It lacks those that cannot be downloaded soon."""
        with self._hashing_lock:
            for file in files:
                earlier = self._hashing.get(file.filename)
                if not earlier or (earlier.done() and isinstance(earlier.exception(), UpstreamError | OSError)):
                    self._hashing[file.filename] = _in_background(partial(self._find_sha256, file))
            requests = {self._hashing[file.filename]: file.filename for file in files}
        done, _ = wait(requests, self._settings.upstream_timeout_seconds * _PATIENCE)
        return {requests[each]: each.result() for each in done if not each.exception()}

    def _find_sha256(self, file: ListedFile) -> str:
        path = self._path(f"files/{file.filename}")
        if not path.exists():
            with tempfile.TemporaryDirectory(dir=self._scratch) as folder:
                self._write(path, self.connection.download(file, Path(folder, "file"), self._settings.wheel_limit))
        return path.read_text()

    def forget_copies(self, unused_since: float) -> None:
        """Also the least recently used beyond the limits, since any reader can ask for every page there is."""
        copies = {}
        for path in self._folder.iterdir():
            with suppress(FileNotFoundError):
                copies[path] = path.stat()
        size = 0
        for count, path in enumerate(sorted(copies, key=lambda each: -copies[each].st_mtime), 1):
            size += copies[path].st_size
            if copies[path].st_mtime < unused_since or count > _MOST_COPIES or size > _MOST_BYTES:
                path.unlink(missing_ok=True)


def _in_background(action: Callable[[], _Result]) -> "Future[_Result]":
    """Not in a pool, whose threads would keep a stopping service waiting for the upstream."""
    future: Future[_Result] = Future()

    def run() -> None:
        try:
            future.set_result(action())
        except Exception as error:  # Whoever waits gets it.
            future.set_exception(error)

    threading.Thread(target=run, name="upstream", daemon=True).start()
    return future
