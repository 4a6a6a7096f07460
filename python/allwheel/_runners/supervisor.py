"""A script that runs a command, and kills its descendants when it ends or our caller goes away.

Arguments: a descriptor that the caller holds open, whether to "kill" or "spare" orphans, the
seconds that the command may go on without its caller, and the command. A process group would not
do: daemons leave it, and a killed caller signals nobody.
"""

import ctypes
import os
import select
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

_PR_SET_CHILD_SUBREAPER = 36


def _children() -> list[int]:
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            if int(stat.read_bytes().rpartition(b")")[2].split()[1]) == os.getpid():
                found.append(int(stat.parent.name))
    return found


def _kill_descendants() -> None:
    """Orphans become our children, so each generation comes into reach as its parents die."""
    while children := _children():
        for child in children:
            os.kill(child, signal.SIGKILL)
        for child in children:
            os.waitpid(child, 0)


def main() -> None:
    _, lifeline, orphans, grace, *command = sys.argv
    # An engine's own processes must outlive its client, to record that the container has gone.
    if orphans == "kill":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    process = subprocess.Popen(command, start_new_session=True)
    while process.poll() is None:
        if select.select([int(lifeline)], [], [], 0.02)[0]:
            try:
                process.wait(float(grace))
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()
    _kill_descendants()
    sys.exit(process.returncode if process.returncode >= 0 else 128 - process.returncode)


if __name__ == "__main__":
    main()
