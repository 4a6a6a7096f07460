"""Runs a compiler so that it can be run again: its input is kept, and its output is held back."""

from __future__ import annotations

import fcntl
import itertools
import os
import select
import sys
import time

from .arguments import fitted
from .files import write
from .rewrite import ABOVE_IN_PARENT, ASKED_IN_PARENT, Rewrite
from .settings import settings

_STANDARD_INPUT = ("-", "/dev/stdin", "/dev/fd/0")
_CANNOT_START = 126


class CompilerRun:
    """A run that has ended, and what it printed."""

    def __init__(self, command: list[str], status: int, printed: bytes, diagnostics: bytes) -> None:
        self.command = command
        self.status = status
        self.printed = printed
        self.diagnostics = diagnostics

    def show(self) -> int:
        """Passes its output on, and returns its status."""
        for stream, data in ((sys.stderr, self.diagnostics), (sys.stdout, self.printed)):
            if stream and data:
                stream.buffer.write(data)
                stream.buffer.flush()
        return self.status


class Invocation:
    """The runs that stand for one command of the project."""

    def __init__(self, rewrite: Rewrite, inputs: list[str], outputs: list[str]) -> None:
        self.rewrite = rewrite
        self.scratch = os.path.join(settings.folder, "scratch", str(os.getpid()))
        self._inputs = inputs
        self._outputs = outputs
        self._redirections: list[tuple[int, int, str, int, int]] = []
        if any(name in _STANDARD_INPUT for name in inputs):
            kept = f"{self.scratch}.in"
            write(kept, sys.stdin.buffer.read())
            self._redirections.append((os.POSIX_SPAWN_OPEN, 0, kept, os.O_RDONLY, 0))

    @property
    def can_repeat(self) -> bool:
        """A pipe gives its text only once."""
        return all(
            name in (*_STANDARD_INPUT, os.devnull) or os.path.isfile(name) for name in self._inputs
        )

    def with_arguments(self, arguments: list[str], name: str = "") -> list[str]:
        """A command of the C compiler. Those that exist at the same time need a `name` each."""
        return [self.rewrite.compiler, *fitted(arguments, f"{self.scratch}.{name}.rsp")]

    def run(
        self, command: list[str], variables: dict[str, str] | None = None, *, held_back: bool = True
    ) -> CompilerRun:
        pipes = {number: os.pipe() for number in ((1, 2) if held_back else ())}
        actions = [
            *self._redirections,
            *((os.POSIX_SPAWN_DUP2, ends[1], number) for number, ends in pipes.items()),
        ]
        environment = {**(variables or os.environ), ABOVE_IN_PARENT: " ".join(self.rewrite.above)}
        environment[ASKED_IN_PARENT] = " ".join(self.rewrite.asks_for)
        # Inherited descriptors stay open: make and cargo pass their job servers that way.
        try:
            process = os.posix_spawnp(command[0], command, environment, file_actions=actions)
        except OSError as error:
            return CompilerRun(
                command, _CANNOT_START, b"", os.fsencode(f"{command[0]}: {error.strerror}\n")
            )
        finally:
            for _, writing in pipes.values():
                os.close(writing)
        printed, diagnostics = _drain([reading for reading, _ in pipes.values()]) or (b"", b"")
        status = os.waitstatus_to_exitcode(os.waitpid(process, 0)[1])
        return CompilerRun(command, status if status >= 0 else 128 - status, printed, diagnostics)

    def overcome(
        self, failure: CompilerRun, plain: list[str], remedies: list[list[str]]
    ) -> tuple[CompilerRun, int | None]:
        """Tries the remedies if the project's `plain` command works: the failure is then ours.

        Returns the last run, and the position of the remedy that worked.
        """
        if failure.status > 128 or not self.can_repeat:
            return failure, None
        without_us = self.run(plain)
        if without_us.status:
            # Some of several sources may have compiled, and a build may go on with those.
            # They need the level.
            if len(self._outputs) > 1:
                self.run(failure.command)
            return failure, None
        for position, remedy in enumerate(remedies):
            done = self.run(remedy)
            if not done.status:
                return CompilerRun(remedy, 0, done.printed, without_us.diagnostics), position
        # What the plain command made has no level.
        for output in self._outputs:
            if os.path.isfile(output) and not os.path.islink(output):
                os.remove(output)
        return failure, None


def _drain(pipes: list[int]) -> list[bytes]:
    received: dict[int, list[bytes]] = {pipe: [] for pipe in pipes}
    still_open = list(pipes)
    while still_open:
        for pipe in select.select(still_open, [], [])[0]:
            received[pipe].append(os.read(pipe, 2**16))
            if not received[pipe][-1]:
                still_open.remove(pipe)
                os.close(pipe)
    return [b"".join(parts) for parts in received.values()]


def take_slot() -> None:
    """Waits for one of the slots that all builds share, to fill the cores but not the memory.

    It is held until this process ends. Only the head of the queue polls.
    """
    # A compiler's own child must not wait for a second one.
    if ABOVE_IN_PARENT in os.environ:
        return
    folder = os.path.join(settings.work, "slots")
    with open(os.path.join(folder, "queue"), "wb") as queue:
        fcntl.flock(queue, fcntl.LOCK_EX)
        slots = [
            os.open(os.path.join(folder, str(number)), os.O_CREAT | os.O_WRONLY)
            for number in range(settings.slot_count)
        ]
        for attempt in itertools.count(1):
            for slot in slots:
                try:
                    fcntl.flock(slot, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    return
                except BlockingIOError:
                    continue
            time.sleep(min(attempt / 1000, 0.1))
