"""Does the reading for all open streams, so that however many there are, they take one thread and one connection."""

import asyncio
import time
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import anyio.to_thread

from allwheel_service.farm import Farm

_Answer = TypeVar("_Answer")
_Question = tuple[Callable[..., Any], Farm, tuple[Hashable, ...]]

_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.3, 2
# When there is much to read, the streams slow down and the rest of the service does not.
_PAUSE_PER_SECOND_OF_WORK = 4


class Poller:
    """Answers questions in rounds. Streams that ask the same in one round share the answer."""

    def __init__(self) -> None:
        self.stopping = False
        """Ends every stream, which a service that shuts down would otherwise wait for."""
        self._asked: dict[_Question, asyncio.Future[Any]] = {}
        self._rounds: asyncio.Task[None] | None = None

    def ask(
        self, read: Callable[..., _Answer], farm: Farm, *arguments: Hashable
    ) -> "asyncio.Future[_Answer]":
        """The result of `read(farm, *arguments)` in the next round."""
        answer = self._asked.setdefault(
            (read, farm, arguments), asyncio.get_running_loop().create_future()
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
    """Also returns the CPU time that it took."""
    start = time.thread_time()
    results: list[object] = []
    for read, farm, arguments in questions:
        try:
            results.append(read(farm, *arguments))
        except Exception as error:  # It ends the streams that asked, and no others.
            results.append(error)
    return results, time.thread_time() - start
