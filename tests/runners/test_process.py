"""Nothing that a job starts outlives it."""

import os
import subprocess
import sys

import psutil
import pytest

from allwheel._runners.process import stream

DAEMON = "setsid sh -c 'echo $$; exec sleep 600' &"


def test_a_daemon_ends_with_the_command(tmp_path):
    lines = []
    script = (
        f"({DAEMON}) > pid; while ! test -s pid; do sleep 0.01; done; cat pid; printf unfinished;"
        " exit 3"
    )
    assert (
        stream(
            ["sh", "-c", script], lines.append, lambda: None, variables=os.environ, folder=tmp_path
        )
        == 3
    )
    assert lines[1:] == ["unfinished"]
    assert not psutil.pid_exists(int(lines[0]))


def test_a_callback_that_raises_ends_everything(tmp_path):
    def stop(line):
        raise KeyError(int(line))

    with pytest.raises(KeyError) as stopped:
        stream(
            ["sh", "-c", f"{DAEMON} sleep 600"],
            stop,
            lambda: None,
            variables=os.environ,
            folder=tmp_path,
        )
    assert not psutil.pid_exists(stopped.value.args[0])


def test_everything_ends_when_the_caller_is_killed():
    code = f"""
import os, allwheel._runners.process as process
command = ["sh", "-c", {f"{DAEMON} sleep 600"!r}]
process.stream(command, print, lambda: None, variables=os.environ, folder=".")"""
    with subprocess.Popen([sys.executable, "-u", "-c", code], stdout=subprocess.PIPE) as caller:
        daemon = psutil.Process(int(caller.stdout.readline()))
        caller.kill()
    assert psutil.wait_procs([daemon], timeout=60)[1] == []
