"""The one way that a job starts a program: nothing that the program starts outlives it."""

import os
import re
import select
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

_LONGEST_LINE = 2**20


def variables_matching(pattern: str) -> dict[str, str]:
    """Those of our environment whose whole name matches. A program gets no others."""
    return {name: value for name, value in os.environ.items() if re.fullmatch(pattern, name)}


def _script(name: str) -> list[str | Path]:
    return [sys.executable, "-I", "-S", Path(__file__).with_name(name)]


class Sweeper:
    """A process that removes a label's containers and images, however we and our calls end."""

    def __init__(self, engine: str, label: str, variables: Mapping[str, str]) -> None:
        watched, self.hold = os.pipe()
        self._process = subprocess.Popen(
            [*_script("sweeper.py"), engine, label],
            cwd="/",
            env=variables,
            stdin=watched,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        os.close(watched)

    def sweep(self, seconds: float | None = None) -> bool:
        """Whether all was gone in that time. If not, it goes on without us."""
        os.close(self.hold)
        _reap_later(self._process).join(seconds)
        return self._process.returncode == 0


def _reap_later(process: subprocess.Popen[bytes]) -> threading.Thread:
    thread = threading.Thread(target=process.wait, daemon=True)
    thread.start()
    return thread


@contextmanager
def _supervised(
    command: Sequence[str | Path],
    sweeper: Sweeper | None,
    *,
    is_engine: bool,
    grace: float = 0,
    **how: Any,
) -> Iterator[subprocess.Popen[bytes]]:
    """Runs a command under supervisor.py, which ends it when the block ends."""
    watched, lifeline = os.pipe()
    process = subprocess.Popen(
        [
            *_script("supervisor.py"),
            str(watched),
            "spare" if is_engine else "kill",
            str(grace),
            *command,
        ],
        pass_fds=[watched, *([sweeper.hold] if sweeper else [])],
        start_new_session=True,
        **how,
    )
    os.close(watched)
    try:
        yield process
    finally:
        os.close(lifeline)
        if grace and process.poll() is None:
            _reap_later(process)
        else:
            process.wait()


def stream(
    command: Sequence[str | Path],
    on_line: Callable[[str], None],
    on_tick: Callable[[], None],
    *,
    variables: Mapping[str, str],
    folder: Path,
    feed: bytes = b"",
    sweeper: Sweeper | None = None,
) -> int:
    """Runs a command, passing on each line that it prints, and returns its exit status.

    Either callback can stop it by raising. `sweeper` is for an engine's client, and waits for it.
    """
    with _supervised(
        command,
        sweeper,
        is_engine=bool(sweeper),
        cwd=folder,
        env=variables,
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    ) as process:
        assert process.stdin
        assert process.stdout
        with process.stdout:
            with process.stdin:
                process.stdin.write(feed)
            for line in _lines(process, process.stdout.fileno(), on_tick):
                on_line(line.decode(errors="replace"))
        return process.wait()


def capture(
    command: Sequence[str],
    on_tick: Callable[[], None],
    *,
    variables: Mapping[str, str],
    feed: IO[bytes] | None = None,
    sweeper: Sweeper | None = None,
    grace: float = 0,
) -> subprocess.CompletedProcess[str]:
    """Runs an engine's client, and returns what it printed.

    If `on_tick` raises, the command gets `grace` seconds to finish, without our waiting.
    """
    on_tick()
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        files = {"stdin": feed or subprocess.DEVNULL, "stdout": out, "stderr": err}
        with _supervised(
            command, sweeper, is_engine=True, grace=grace, env=variables, **files
        ) as process:
            while process.poll() is None:
                on_tick()
                time.sleep(0.01)
        out.seek(0)
        err.seek(0)
        output, errors = (file.read().decode(errors="replace") for file in (out, err))
    return subprocess.CompletedProcess(command, process.returncode, output, errors)


def _lines(
    process: subprocess.Popen[bytes], output: int, on_tick: Callable[[], None]
) -> Iterator[bytes]:
    """Until the output closes, or the process ends: a daemon may keep the pipe open."""
    pending = b""
    while True:
        on_tick()
        has_ended = process.poll() is not None
        ready = select.select([output], [], [], 0 if has_ended else 0.2)[0]
        chunk = os.read(output, 2**16) if ready else b""
        if not chunk and (ready or has_ended):
            break
        *lines, pending = (pending + chunk).split(b"\n")
        yield from lines
        if len(pending) > _LONGEST_LINE:
            yield pending
            pending = b""
    if pending:
        yield pending
