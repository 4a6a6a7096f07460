"""Runs a compiler so that it can be run again: its input is kept, and what it prints is held back."""

from __future__ import annotations

import fcntl
import itertools
import os
import select
import sys
import time

from .rewrite import ABOVE_IN_PARENT, ASKED_IN_PARENT, Rewrite

_STANDARD_INPUT = ("-", "/dev/stdin", "/dev/fd/0")
_CANNOT_START = 126


class Outcome:
    def __init__(self, command: list[str], status: int, printed: bytes, diagnostics: bytes) -> None:
        self.command = command
        self.status = status
        self.printed = printed
        self.diagnostics = diagnostics

    def show(self) -> int:
        for stream, data in ((sys.stderr, self.diagnostics), (sys.stdout, self.printed)):
            if stream and data:
                stream.buffer.write(data)
                stream.buffer.flush()
        return self.status


class Attempts:
    """The runs that stand for one command of the project."""

    def __init__(self, rewrite: Rewrite, inputs: list[str], outputs: list[str]) -> None:
        self.rewrite = rewrite
        self.scratch = os.path.join(rewrite.config["scratch"], str(os.getpid()))
        self._inputs = inputs
        self._outputs = outputs
        self._redirections: list[tuple[int, int, str, int, int]] = []
        if any(name in _STANDARD_INPUT for name in inputs):
            with open(f"{self.scratch}.in", "wb") as file:
                file.write(sys.stdin.buffer.read())
            self._redirections.append((os.POSIX_SPAWN_OPEN, 0, file.name, os.O_RDONLY, 0))

    @property
    def can_repeat(self) -> bool:
        """A pipe gives its text only once."""
        return all(
            name in (*_STANDARD_INPUT, os.devnull) or os.path.isfile(name) for name in self._inputs
        )

    def take_slot(self) -> None:
        """All levels' builds share a few slots, so together they fill the cores without exhausting the memory."""
        # A compiler's own child must not wait for a second one.
        if ABOVE_IN_PARENT not in os.environ:
            _take_slot(self.rewrite.config["slots"], self.rewrite.config["slot_count"])

    def run(
        self, command: list[str], variables: dict[str, str] | None = None, *, held_back: bool = True
    ) -> Outcome:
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
            return Outcome(
                command, _CANNOT_START, b"", os.fsencode(f"{command[0]}: {error.strerror}\n")
            )
        finally:
            for _, writing in pipes.values():
                os.close(writing)
        printed, diagnostics = _drain([reading for reading, _ in pipes.values()]) or (b"", b"")
        status = os.waitstatus_to_exitcode(os.waitpid(process, 0)[1])
        return Outcome(command, status if status >= 0 else 128 - status, printed, diagnostics)

    def overcome(
        self, failure: Outcome, plain: list[str], remedies: list[list[str]]
    ) -> tuple[Outcome, int | None]:
        """If the project's own command works, the failure is ours. Gives the outcome, and the remedy that worked."""
        if failure.status > 128 or not self.can_repeat:
            return failure, None
        without_us = self.run(plain)
        if without_us.status:
            # Of several sources, some may have compiled, and a build may go on with those. They need the level.
            if len(self._outputs) > 1:
                self.run(failure.command)
            return failure, None
        for position, remedy in enumerate(remedies):
            outcome = self.run(remedy)
            if not outcome.status:
                return Outcome(remedy, 0, outcome.printed, without_us.diagnostics), position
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


def _take_slot(folder: str, count: int) -> None:
    """The lock lasts until this process ends. Only the head of the queue polls."""
    with open(os.path.join(folder, "queue"), "wb") as queue:
        fcntl.flock(queue, fcntl.LOCK_EX)
        slots = [
            os.open(os.path.join(folder, str(number)), os.O_CREAT | os.O_WRONLY)
            for number in range(count)
        ]
        for attempt in itertools.count(1):
            for slot in slots:
                try:
                    fcntl.flock(slot, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    return
                except BlockingIOError:
                    continue
            time.sleep(min(attempt / 1000, 0.1))
