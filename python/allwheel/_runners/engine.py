"""Docker or Podman, through its command line. Every call has a time limit."""

import os
import re
import shutil
import subprocess
import tarfile
import tempfile
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from allwheel._errors import NoAnswerError, UnavailableError
from allwheel._model.settings import BuilderSettings
from allwheel._runners import process

# What a client needs to start, and to reach its engine and registries. cibuildwheel gets only these and its Python's,
# so no CIBW_* changes it.
_CLIENT_VARIABLES = re.compile(
    r"PATH|LD_LIBRARY_PATH|HOME|USER|LANG|TMPDIR|XDG_\w+|DBUS_SESSION_BUS_ADDRESS|SSH_AUTH_SOCK|SSL_CERT_(FILE|DIR)"
    r"|DOCKER_(HOST|CONTEXT|CONFIG|CERT_PATH|TLS\w*|API_VERSION)|_?CONTAINERS?_\w+|REGISTRY_AUTH_FILE"
)
_PROXY_VARIABLES = re.compile(r"(?i)(https?|no)_proxy")
# The status that timeout(1) gives too.
NO_ANSWER = 124
_ANSWER_SECONDS = 60
# These move whole file systems: a rootless Podman may copy the image for its first container.
_SLOW_CALLS = {"create": 600, "run": 600, "cp": 1800, "commit": 1800}
# The engine finishes these even if its client is killed, so the sweep waits for them.
_MAKING_CALLS = ("create", "run", "commit")
# Podman has no daemon to be down. It waits while another job removes or commits a container, which can take minutes.
_PROBE_SECONDS = {"docker": 20, "podman": 300}


@dataclass(frozen=True)
class Engine:
    name: str
    check: Callable[[], None] = field(default=lambda: None, compare=False)
    """Called while a call runs. It cancels the call by raising."""
    sweeper: process.Sweeper | None = None

    def variables(self, *, with_proxy: bool = False) -> dict[str, str]:
        """Podman passes its own proxy into containers, so only a pull gets it."""
        patterns = [_CLIENT_VARIABLES, *([_PROXY_VARIABLES] if with_proxy else [])]
        return {
            name: value
            for name, value in os.environ.items()
            if any(each.fullmatch(name) for each in patterns)
        }

    def ask(
        self, *arguments: str, seconds: float | None = None, feed: IO[bytes] | None = None
    ) -> subprocess.CompletedProcess[str]:
        """A call that runs out of time counts as failed."""
        command, seconds = (
            [self.name, *arguments],
            seconds or _SLOW_CALLS.get(arguments[0], _ANSWER_SECONDS),
        )
        deadline = time.monotonic() + seconds

        def on_tick() -> None:
            self.check()
            if time.monotonic() > deadline:
                raise TimeoutError

        grace = seconds if self.sweeper and arguments[0] in _MAKING_CALLS else 0
        try:
            return process.capture(
                command,
                on_tick,
                variables=self.variables(),
                feed=feed,
                sweeper=self.sweeper,
                grace=grace,
            )
        except TimeoutError:
            return subprocess.CompletedProcess(
                command, NO_ANSWER, "", f"no answer in {seconds:g} s"
            )

    def do(self, *arguments: str, feed: IO[bytes] | None = None) -> str:
        done = self.ask(*arguments, feed=feed)
        if done.returncode:
            raise UnavailableError(
                f"'{self.name} {arguments[0]}' failed: {done.stderr.strip()[-600:]}\n"
                "Check the engine and its free disk space with 'allwheel doctor'."
            )
        return done.stdout.strip()

    def copy_in(self, container: str, folders: Mapping[str, Path], scratch: Path) -> None:
        """`folders` has the paths in the container as its keys."""

        def as_root(member: tarfile.TarInfo) -> tarfile.TarInfo:
            # Given a folder, Docker keeps its owner, for whom a rootless engine may have no id.
            self.check()
            member.uid = member.gid = 0
            member.uname = member.gname = ""
            return member

        with tempfile.TemporaryFile(dir=scratch) as file:
            with tarfile.open(fileobj=file, mode="w") as archive:
                for destination, folder in folders.items():
                    archive.add(folder, destination, filter=as_root)
            # Podman stops reading at the end mark, and fails if tar's padding runs on into its next buffer.
            file.truncate(archive.offset)
            file.seek(0)
            self.do("cp", "-", f"{container}:/", feed=file)

    def start_sweeper(self, label: str) -> process.Sweeper:
        return process.Sweeper(self.name, label, self.variables())


def find_engine(settings: BuilderSettings) -> Engine:
    problems = []
    for engine in map(Engine, [settings.engine] if settings.engine else ["docker", "podman"]):
        if not shutil.which(engine.name):
            problems.append(f"{engine.name} is not installed")
        elif (
            answer := engine.ask("ps", "--quiet", "--last=1", seconds=_PROBE_SECONDS[engine.name])
        ).returncode:
            problems.append(f"{engine.name} says: {answer.stderr.strip()[:200]}")
        elif engine.name == "podman" or not _is_podman(engine):
            return engine
        elif shutil.which("podman"):
            return Engine("podman")
        else:
            problems.append(
                "docker is another name for Podman here, and podman itself is not on PATH"
            )
    raise NoAnswerError(
        f"No container engine answers ({'; '.join(problems)}).",
        advice=(
            "Start Docker, install Podman, or use --runner host if you trust the code: it isolates"
            " nothing."
        ),
    )


def _is_podman(engine: Engine) -> bool:
    """As with podman-docker, whose version cibuildwheel would take for an old Docker's. Only Podman has this field."""
    return not engine.ask("version", "--format={{.Client.OsArch}}", seconds=20).returncode
