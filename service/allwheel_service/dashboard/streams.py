"""The events that keep an open page up to date: its changed parts, and its log's new lines."""

import asyncio
import json
import logging
import time
from collections.abc import AsyncIterator, Callable, Hashable
from typing import Any, NamedTuple, TypeVar

import anyio.to_thread
from fastapi.sse import KEEPALIVE_COMMENT, format_sse_event
from sqlalchemy import Text, bindparam, cast, exc, select

from allwheel._api.builds import UNFINISHED
from allwheel_service.auth.tokens import is_active
from allwheel_service.dashboard.rendering import LivePage, Viewer
from allwheel_service.db.models import JobRow
from allwheel_service.farm import Farm
from allwheel_service.scheduling.event_log import lines_between
from allwheel_service.store import StoreUnavailableError

# A build's page is drawn again when one of its jobs changes. This is for what lies outside it, such
# as the workers.
_REDRAW_SECONDS = 30
_KEEPALIVE_SECONDS = 15
LINES_PER_READ = 10_000
_RECONNECT_MILLISECONDS = 1000

# These run for each stream in each round, and building a query costs as much as running it.
_PROGRESS = (
    select(JobRow.state, JobRow.attempts, JobRow.top_level, cast(JobRow.stages, Text))
    .where(JobRow.build_id == bindparam("build"))
    .order_by(JobRow.id)
)
_LOG_END = select(JobRow.state, JobRow.last_event_id).where(JobRow.id == bindparam("job"))

_log = logging.getLogger("allwheel.dashboard")

_Answer = TypeVar("_Answer")
_Question = tuple[Callable[..., Any], tuple[Hashable, ...]]

_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.3, 2
# When there is much to read, the streams slow down and the rest of the service does not.
_PAUSE_PER_SECOND_OF_WORK = 4


class Poller:
    """Does the reading for all open streams in rounds, on one thread and one connection.

    Streams that ask the same in one round share the answer.
    """

    def __init__(self) -> None:
        self.stopping = False
        """Ends every stream, which a service that shuts down would otherwise wait for."""
        self._asked: dict[_Question, asyncio.Future[Any]] = {}
        self._rounds: asyncio.Task[None] | None = None

    def ask(self, read: Callable[..., _Answer], *arguments: Hashable) -> "asyncio.Future[_Answer]":
        """The result of `read(*arguments)` in the next round."""
        answer = self._asked.setdefault(
            (read, arguments), asyncio.get_running_loop().create_future()
        )
        if not self._rounds or self._rounds.done():
            self._rounds = asyncio.create_task(self._run())
        # A stream that closes must not cancel the answer for the others.
        return asyncio.shield(answer)

    async def _run(self) -> None:
        while self._asked:
            asked, self._asked = self._asked, {}
            results, work = await anyio.to_thread.run_sync(_answer_all, list(asked))
            for answer, result in zip(asked.values(), results, strict=True):
                if isinstance(result, Exception):
                    answer.set_exception(result)
                else:
                    answer.set_result(result)
            await asyncio.sleep(
                min(max(work * _PAUSE_PER_SECOND_OF_WORK, _SHORTEST_PAUSE), _LONGEST_PAUSE)
            )


def _answer_all(questions: list[_Question]) -> tuple[list[object], float]:
    """The answer to each question, and the CPU time that they took."""
    start = time.thread_time()
    results: list[object] = []
    for read, arguments in questions:
        try:
            results.append(read(*arguments))
        except Exception as error:  # It ends the streams that asked, and no others.
            results.append(error)
    return results, time.thread_time() - start


class WatchedLog(NamedTuple):
    """The log that a page shows, and the last line that it has."""

    build_id: int
    job_id: int | None
    """None if the viewer may not read it."""
    after: int


class _PageUpdate(NamedTuple):
    stamp: str
    message: bytes
    finished: bool


class _LogUpdate(NamedTuple):
    after: int
    message: bytes
    finished: bool


async def events(
    poller: Poller, farm: Farm, page: LivePage, viewer: Viewer, watched: WatchedLog | None
) -> AsyncIterator[bytes]:
    """The server-sent events of one open page.

    Ends with an `end` event once the build has finished.

    After any other end the browser connects again.
    """
    yield format_sse_event(retry=_RECONNECT_MILLISECONDS)
    build_id, job_id, after = watched or (None, None, 0)
    stamp, shown, sent_at = "", b"", time.monotonic()
    while not poller.stopping:
        try:
            update, log = await asyncio.gather(
                poller.ask(_read_page, farm, page, viewer, build_id, stamp),
                poller.ask(_read_log, farm, job_id, after),
            )
        except (exc.OperationalError, exc.TimeoutError, StoreUnavailableError):
            _log.debug("A stream ends, as the database or the store does not answer")
            return
        if not update:
            return
        stamp, after, message = update.stamp, log.after, log.message
        if update.message and update.message != shown:
            shown = update.message
            message += shown
        if update.finished and log.finished:
            yield message + format_sse_event(event="end", data_str="end")
            return
        if message or time.monotonic() - sent_at > _KEEPALIVE_SECONDS:
            sent_at = time.monotonic()
            yield message or KEEPALIVE_COMMENT


def _read_page(
    farm: Farm, page: LivePage, viewer: Viewer, build_id: int | None, known: str
) -> _PageUpdate | None:
    """The page's live parts, unless its stamp is still `known`.

    None once the viewer's token has ended.
    """
    with farm.database.reading() as session:
        jobs = session.execute(_PROGRESS, {"build": build_id}).all() if build_id else []
        finished = bool(jobs) and not any(state in UNFINISHED for state, *_ in jobs)
        # Builds take turns, so that one round does not draw them all.
        period = (
            (time.monotonic() + build_id) // _REDRAW_SECONDS if build_id else time.monotonic() // 1
        )
        stamp = f"{period} {hash(tuple(jobs))}"
        if stamp == known:
            return _PageUpdate(stamp, b"", finished)
        if viewer.caller and not is_active(session, viewer.caller):
            return None
    html = page.html(farm, viewer, only_live_parts=True)
    return _PageUpdate(stamp, format_sse_event(event="page", data_str=json.dumps(html)), finished)


def _read_log(farm: Farm, job_id: int | None, after: int) -> _LogUpdate:
    """The job's next lines."""
    if not job_id:
        return _LogUpdate(after, b"", finished=True)
    with farm.database.reading() as session:
        state, newest = session.execute(_LOG_END, {"job": job_id}).one()
        last = max(min(newest, after + LINES_PER_READ), after)
        lines = lines_between(session, job_id, after, last) if last > after else []
    message = (
        format_sse_event(event="log", id=str(last), data_str=json.dumps(lines)) if lines else b""
    )
    return _LogUpdate(last, message, finished=state not in UNFINISHED and last >= newest)
