"""The one way that a job starts a program: its output is streamed, and nothing that it starts outlives it."""

import os
import select
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

_SUPERVISOR = Path(__file__).with_name("supervisor.py")
_LONGEST_LINE = 2**20


def stream(
    command: Sequence[str | Path],
    on_line: Callable[[str], None],
    on_tick: Callable[[], None],
    *,
    variables: Mapping[str, str],
    folder: Path,
    feed: bytes = b"",
    clean_up: str = "",
) -> int:
    """Returns the exit status. Either callback can stop the command by raising; `clean_up` then runs in a shell."""
    watched, lifeline = os.pipe()
    with subprocess.Popen(
        [sys.executable, "-I", "-S", _SUPERVISOR, str(watched), clean_up, *command],
        cwd=folder,
        env=variables,
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        pass_fds=[watched],
        start_new_session=True,
    ) as process:
        os.close(watched)
        assert process.stdin
        assert process.stdout
        try:
            process.stdin.write(feed)
            process.stdin.close()
            _pump(process, process.stdout.fileno(), on_line, on_tick)
        finally:
            os.close(lifeline)
            # Popen itself would not wait after Ctrl-C.
            process.wait()
    return process.returncode


def _pump(
    process: subprocess.Popen[bytes], output: int, on_line: Callable[[str], None], on_tick: Callable[[], None]
) -> None:
    pending = b""
    while True:
        on_tick()
        has_ended = process.poll() is not None
        ready = select.select([output], [], [], 0 if has_ended else 0.2)[0]
        chunk = os.read(output, 2**16) if ready else b""
        if not chunk and (ready or has_ended):
            break
        *lines, pending = (pending + chunk).split(b"\n")
        if len(pending) > _LONGEST_LINE:
            lines, pending = [*lines, pending], b""
        for line in lines:
            on_line(line.decode(errors="replace"))
    if pending:
        on_line(pending.decode(errors="replace"))
    process.wait()
