"""The limits on an engine's calls, and the addresses that a container cannot reach."""

import time

import pytest

from allwheel._errors import UnavailableError
from allwheel._runners import sweeper
from allwheel._runners.container import starting
from allwheel._runners.engine import Engine
from support.engines import wrap


@pytest.mark.parametrize("call", ["ps", "create", "cp", "commit"])
def test_a_call_that_hangs_fails_at_its_time_limit(tmp_path, monkeypatch, call):
    wrap(monkeypatch, tmp_path, "docker", "exec sleep 600")
    monkeypatch.setattr("allwheel._runners.engine._ANSWER_SECONDS", 0.2)
    monkeypatch.setattr(
        "allwheel._runners.engine._SLOW_CALLS", dict.fromkeys(["create", "cp", "commit"], 0.2)
    )
    with pytest.raises(UnavailableError, match=f"'docker {call}' failed: no answer in 0.2 s"):
        Engine("docker").do(call)


def test_nobody_waits_for_ever_for_a_removal(tmp_path, monkeypatch):
    wrap(monkeypatch, tmp_path, "docker", f"until [ -e {tmp_path}/go ]; do sleep 0.1; done; exit")
    start = time.monotonic()
    assert not Engine("docker").start_sweeper("a=b").sweep(0.2)
    (tmp_path / "go").touch()
    assert time.monotonic() - start < 30


def test_a_removal_that_hangs_does_not_stop_the_others(tmp_path, monkeypatch):
    script = (
        f"case $1 in kill) exec sleep 600;; ps|images) echo an-id;; *) echo $1 >>{tmp_path}/asked;;"
        " esac; exit"
    )
    wrap(monkeypatch, tmp_path, "docker", script)
    monkeypatch.setitem(sweeper._SLOW_CALLS, "kill", 0.2)
    assert not sweeper._sweep("docker", "a=b")
    assert (tmp_path / "asked").read_text().split() == ["rm", "rm", "rmi", "rmi"]


@pytest.mark.parametrize(
    ("url", "host"),
    [
        ("localhost:3128", "localhost"),
        ("http://[::1]:3128", "::1"),
        ("socks5://a:b@127.0.0.53", "127.0.0.53"),
        ("https://devpi.localhost/simple", "devpi.localhost"),
        ("https://localhost.example.org/simple", ""),
        ("http://[unclosed", ""),
    ],
)
def test_which_addresses_are_loopback(url, host):
    assert starting._loopback_host(url) == host
