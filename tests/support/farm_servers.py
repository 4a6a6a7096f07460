"""Real Redis and PostgreSQL servers on loopback, which a test can kill and restart."""

import itertools
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
import psycopg
import redis

from support.needs import missing, need
from support.tiers import only_in_slow_tests


def free_port():
    """One below the range that outgoing connections take, so that it stays free while its server
    restarts.
    """
    while True:
        port = 15000 + int.from_bytes(os.urandom(2)) % 15000
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port


def eventually(check, what="the condition", timeout=180, pause=0.1):
    """Returns the first true result of `check`."""
    give_up_at = time.monotonic() + timeout
    while not (result := check()):
        assert time.monotonic() < give_up_at, f"gave up waiting for {what}"
        time.sleep(pause)
    return result


class _Server:
    stop_signal = signal.SIGKILL

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def _launch(self, command, **arguments):
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(
                command, cwd=self.folder, stdout=log, stderr=log, **arguments
            )

        def answers():
            assert self.process.poll() is None, (self.folder / "log").read_text()
            with suppress(redis.RedisError, psycopg.OperationalError):
                return self._ping()

        eventually(answers, command[0])

    def stop(self):
        self.process.send_signal(self.stop_signal)
        self.process.wait()


class Redis(_Server):
    def __init__(self):
        only_in_slow_tests("Redis")
        self._program = need("redis-server")
        self.folder = Path(tempfile.mkdtemp(prefix="allwheel-redis-"))
        self._port = free_port()
        self.url = f"redis://:broker-secret@127.0.0.1:{self._port}/0"

    def start(self):
        settings = (
            "--bind 127.0.0.1 --appendonly yes --maxmemory-policy noeviction --requirepass"
            " broker-secret"
        )
        self._launch([self._program, "--port", str(self._port), *settings.split()])

    def client(self):
        return redis.Redis.from_url(self.url)

    def _ping(self):
        with self.client() as client:
            return client.ping()


class Postgres(_Server):
    # Its "immediate" shutdown: the next start recovers as after a crash.
    stop_signal = signal.SIGQUIT

    def __init__(self):
        only_in_slow_tests("PostgreSQL")
        initdb = shutil.which("initdb") or max(
            Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None
        )
        self.programs = Path(initdb or missing("PostgreSQL is not installed")).resolve().parent
        self.folder = Path(tempfile.mkdtemp(prefix="allwheel-postgres-"))
        self._port = free_port()
        self.url = f"postgresql://allwheel:database-secret@127.0.0.1:{self._port}/postgres"
        self._numbers = itertools.count()
        # It refuses to run as root.
        self._user = "nobody" if os.geteuid() == 0 else None
        if self._user:
            shutil.chown(self.folder, self._user)
        command = [
            self.programs / "initdb",
            "--no-sync",
            "-A",
            "trust",
            "-U",
            "allwheel",
            "-E",
            "UTF8",
            "--no-locale",
        ]
        subprocess.run(
            [*command, "data"], cwd=self.folder, user=self._user, check=True, capture_output=True
        )

    def start(self):
        # Without fsync it still survives the death of its processes, which is all that the tests do
        # to it.
        command = [
            self.programs / "postgres",
            "-D",
            "data",
            "-h",
            "127.0.0.1",
            "-p",
            str(self._port),
            "-k",
            "",
            "-F",
        ]
        self._launch(command, user=self._user)

    def new_database(self):
        """The URL of an empty schema, which is far quicker to make than a database."""
        name = f"farm{next(self._numbers)}"
        with psycopg.connect(self.url, autocommit=True) as connection:
            connection.execute(f"CREATE SCHEMA {name}")
        return f"{self.url}?options=-csearch_path%3D{name}"

    def _ping(self):
        psycopg.connect(self.url).close()
        return True


def is_running(process):
    """For a psutil.Process. One that nobody has reaped yet does not count."""
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
