"""Runs a program or one of the project's shell commands, and streams its output as events."""

from __future__ import annotations

import math
import os
import re
import shlex
import signal
import subprocess
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO

from .culprit import Culprit
from .output import StageError, Step
from .protocol import failure_of

Variables = Mapping[str, str]
"""The environment variables of a command."""

NOT_IN_SOURCE = "which is not in the source"
_TAIL_LINES = 40
_POLL_SECONDS = 0.25
_LONGEST_LINE = 4000
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_LIMIT_COUNTERS = (
    ("memory.events", "oom_kill", "memory", "ALLWHEEL_MEMORY_LIMIT"),
    ("memory/memory.oom_control", "oom_kill", "memory", "ALLWHEEL_MEMORY_LIMIT"),
    ("pids.events", "max", "processes", "ALLWHEEL_PROCESS_LIMIT"),
    ("pids/pids.events", "max", "processes", "ALLWHEEL_PROCESS_LIMIT"),
)


@dataclass(frozen=True)
class Done:
    """How a command ended."""

    status: int | None
    """None if its time ran out."""
    tail: str
    first_error: str
    seconds: float

    @property
    def ending(self) -> str:
        """The words that follow the command's name in a message."""
        status = self.status
        if status is None:
            return "did not end in time"
        # A shell reports its child's signal as 128 plus the number.
        number = -status if status < 0 else status - 128
        with suppress(ValueError):
            return f"was ended by {signal.Signals(number).name}"
        return f"exited with status {status}"

    @property
    def naming_error(self) -> str:
        """The end of a cause, if the output has an error."""
        return f" Its first error:\n{self.first_error}" if self.first_error else ""


def run(
    step: Step,
    command: str | Sequence[str | Path],
    variables: Variables,
    folder: Path,
    *,
    seconds: float | None = None,
    stdout: IO[bytes] | None = None,
    is_stuck: Callable[[], bool] | None = None,
) -> Done:
    """Runs a command and logs its output. A string goes to the shell.

    Given `stdout`, only standard error is logged. `is_stuck` can end its time early.
    """
    start = time.monotonic()
    try:
        process = subprocess.Popen(
            ["/bin/sh", "-c", command] if isinstance(command, str) else command,
            cwd=folder,
            env=variables,
            stdin=subprocess.DEVNULL,
            stdout=stdout or subprocess.PIPE,
            stderr=subprocess.PIPE if stdout else subprocess.STDOUT,
            start_new_session=True,
        )
    except OSError as error:
        raise StageError(step, f"cannot start a program: {error}.{limit_reached()}") from None
    tail: deque[str] = deque(maxlen=_TAIL_LINES)
    culprit = Culprit()
    reader = threading.Thread(
        target=_relay, args=(step, process.stdout or process.stderr, tail, culprit), daemon=True
    )
    reader.start()
    status = _wait(process, seconds, is_stuck)
    if status is None:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
    elapsed = time.monotonic() - start
    # A server that the command left behind keeps the pipe open.
    reader.join(5)
    return Done(status, "\n".join(tail.copy()), str(culprit), elapsed)


def _wait(
    process: subprocess.Popen[bytes], seconds: float | None, is_stuck: Callable[[], bool] | None
) -> int | None:
    """Its status, or None if its time ran out."""
    deadline = time.monotonic() + (math.inf if seconds is None else seconds)
    while True:
        with suppress(subprocess.TimeoutExpired):
            return process.wait(_POLL_SECONDS if is_stuck else seconds)
        if not is_stuck or is_stuck() or time.monotonic() > deadline:
            return None


def _relay(step: Step, pipe: IO[bytes], tail: deque[str], culprit: Culprit) -> None:
    for raw in iter(partial(pipe.readline, _LONGEST_LINE), b""):
        line = _COLOUR.sub("", raw.decode(errors="replace")).rstrip()
        tail.append(line)
        culprit.read(line)
        step.say("log", line)
    pipe.close()


def must_run(
    step: Step,
    what: str,
    command: Sequence[str | Path],
    variables: Variables,
    folder: Path,
    advice: str = "",
    seconds: float | None = None,
) -> None:
    """Runs one of our own tools, whose failure ends the job. `what` names it in the message."""
    done = run(step, command, variables, folder, seconds=seconds)
    if done.status != 0:
        raise StageError(step, f"{what} {done.ending}.{limit_reached() or advice}", done.tail)


def run_before(step: Step, option: str, command: str, variables: Variables, project: Path) -> None:
    """Runs before-all, before-build or before-test."""
    done = run(step, command, variables, project)
    if done.status:
        raise command_failure(step, option, command, done, project, project)


def command_failure(
    step: Step, option: str, command: str, done: Done, folder: Path, project: Path
) -> StageError:
    """The error for a command of the project that failed in `folder`, with its likely cause."""
    explanation = (
        limit_reached() or _missing_file(command, done.tail, folder, project) or done.naming_error
    )
    return StageError(
        step, f"{option} {done.ending}.{explanation}", done.tail, code=failure_of(option)
    )


def _missing_file(command: str, tail: str, folder: Path, project: Path) -> str:
    """A sentence, if the output complains of a file that the command names and that is missing."""
    try:
        words = shlex.split(re.sub(r"[;&|()]", " ", command))
    except ValueError:
        return ""
    complaints = [
        line
        for line in tail.splitlines()
        if re.search("(?i)no such file|not found|can.?n?o?t open", line)
    ]
    for word in words:
        path = folder / word
        is_ours = word.startswith(str(project)) or not word.startswith(("/", "-"))
        if not is_ours or not any(word in line for line in complaints) or os.path.lexists(path):
            continue
        if folder != project and os.path.lexists(project / word):
            return (
                f" It names {word!r}, but tests run away from the source. Add that path to"
                " test-sources."
            )
        if "/" in word or word.endswith((".sh", ".py", ".txt")):
            return (
                f" It names {word.replace(f'{project}/', '')!r}, {NOT_IN_SOURCE}. Source"
                " distributions often leave such files out: build from the repository, or set the"
                " option to something else."
            )
    return ""


def limit_reached() -> str:
    """A sentence, if the container has hit one of its limits. Its programs seldom say so."""
    if not os.environ.get("_ALLWHEEL_CONTAINER"):
        return ""
    for name, counter, resource, setting in _LIMIT_COUNTERS:
        with suppress(OSError):
            if re.search(rf"(?m)^{counter} [1-9]", Path("/sys/fs/cgroup", name).read_text()):
                return (
                    f" The job went past its limit on {resource}. Use less, or have the operator"
                    f" raise {setting}."
                )
    return ""


def output_of(command: Sequence[str | Path], variables: Variables) -> str:
    """What one of our own tools prints."""
    done = subprocess.run(
        command, env={**variables, "LC_ALL": "C"}, capture_output=True, check=False
    )
    return done.stdout.decode(errors="surrogateescape")
