"""Docker or Podman, through its command line. Every call has a time limit."""

import shutil
import subprocess
import tarfile
import tempfile
import time
import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Any, Self

from allwheel._errors import NoAnswerError, UnavailableError
from allwheel._model.settings import BuilderSettings
from allwheel._runners import process

# What a client needs to start, and to reach its engine and registries. cibuildwheel gets only these
# and its Python's, so no CIBW_* changes it.
_CLIENT_VARIABLES = (
    r"PATH|LD_LIBRARY_PATH|HOME|USER|LANG|TMPDIR|XDG_\w+|DBUS_SESSION_BUS_ADDRESS|SSH_AUTH_SOCK"
    r"|SSL_CERT_(FILE|DIR)|DOCKER_(HOST|CONTEXT|CONFIG|CERT_PATH|TLS\w*|API_VERSION)"
    r"|_?CONTAINERS?_\w+|REGISTRY_AUTH_FILE"
)
# The status that timeout(1) gives too.
NO_ANSWER = 124
_ANSWER_SECONDS = 60
# These move whole file systems: a rootless Podman may copy the image for its first container.
_SLOW_CALLS = {"create": 600, "run": 600, "cp": 1800, "commit": 1800}
# The engine finishes these even if its client is killed, so the sweep waits for them.
_MAKING_CALLS = ("create", "run", "commit")
# Podman has no daemon to be down. It waits while another job removes or commits a container,
# which can take minutes.
_PROBE_SECONDS = {"docker": 20, "podman": 300}


@dataclass(frozen=True)
class Engine:
    """The `docker` or `podman` command. `for_job` binds a copy of it to one job."""

    name: str
    check: Callable[[], None] = field(default=lambda: None, compare=False)
    """Called while a call runs. It cancels the call by raising."""
    sweeper: process.Sweeper | None = None

    labels: tuple[str, ...] = ()
    """For every container that it makes. With a sweeper, the first is the job's own."""
    platform: str = ""

    def for_job(self, **changes: Any) -> Self:
        """A copy whose containers and images are all removed by `sweep`, or when we die."""
        label = f"allwheel.job={uuid.uuid4()}"
        sweeper = self.start_sweeper(label)
        return replace(self, labels=(label, *self.labels), sweeper=sweeper, **changes)

    def start_sweeper(self, label: str) -> process.Sweeper:
        return process.Sweeper(self.name, label, self.variables)

    def sweep(self, seconds: float | None = None) -> bool:
        """Ends `for_job`. Returns whether all was gone in that time."""
        return not self.sweeper or self.sweeper.sweep(seconds)

    @property
    def variables(self) -> dict[str, str]:
        return process.variables_matching(_CLIENT_VARIABLES)

    @property
    def label_flags(self) -> list[str]:
        return [f"--label={label}" for label in self.labels]

    def ask(
        self, verb: str, *arguments: str, seconds: float = 0, feed: IO[bytes] | None = None
    ) -> subprocess.CompletedProcess[str]:
        """Makes a call that may fail. One that runs out of time has the status `NO_ANSWER`."""
        command = [self.name, verb]
        if verb in ("create", "run"):
            command += ["--pull=never", *self.label_flags]
            command += [f"--platform={self.platform}"] if self.platform else []
        seconds = seconds or _SLOW_CALLS.get(verb, _ANSWER_SECONDS)
        deadline = time.monotonic() + seconds

        def on_tick() -> None:
            self.check()
            if time.monotonic() > deadline:
                raise TimeoutError

        grace = seconds if self.sweeper and verb in _MAKING_CALLS else 0
        try:
            return process.capture(
                [*command, *arguments],
                on_tick,
                variables=self.variables,
                feed=feed,
                sweeper=self.sweeper,
                grace=grace,
            )
        except TimeoutError:
            return subprocess.CompletedProcess(
                command, NO_ANSWER, "", f"no answer in {seconds:g} s"
            )

    def do(self, verb: str, *arguments: str, feed: IO[bytes] | None = None) -> str:
        """Makes a call that must succeed, and returns what it printed."""
        done = self.ask(verb, *arguments, feed=feed)
        if done.returncode:
            raise UnavailableError(
                f"'{self.name} {verb}' failed: {complaint(done)}.\n"
                "Check the engine and its free disk space with 'allwheel doctor'."
            )
        return done.stdout.strip()

    def copy_in(self, container: str, folders: Mapping[Path, Path], scratch: Path) -> None:
        """Copies files and folders. The keys of `folders` are their paths in the container."""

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
            # Podman stops at the end mark, and fails if tar's padding runs into its next buffer.
            file.truncate(archive.offset)
            file.seek(0)
            self.do("cp", "-", f"{container}:/", feed=file)


def complaint(done: subprocess.CompletedProcess[str]) -> str:
    """The end of what a failed call said, to go inside a sentence."""
    return done.stderr.strip()[-600:].rstrip(".") or f"status {done.returncode}"


def find_engine(settings: BuilderSettings) -> Engine:
    """The first engine that answers: ALLWHEEL_ENGINE's, or else Docker and then Podman."""
    problems = []
    for engine in map(Engine, [settings.engine] if settings.engine else ["docker", "podman"]):
        if not shutil.which(engine.name):
            problems.append(f"{engine.name} is not installed")
            continue
        answer = engine.ask("ps", "--quiet", "--last=1", seconds=_PROBE_SECONDS[engine.name])
        if answer.returncode:
            problems.append(f"{engine.name} says: {complaint(answer)}")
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
            "Start Docker, install Podman, "
            "or use --runner host if you trust the code: it isolates nothing."
        ),
    )


def _is_podman(engine: Engine) -> bool:
    """Whether `docker` is podman-docker, which cibuildwheel would take for an old Docker."""
    # Only Podman has this field.
    return not engine.ask("version", "--format={{.Client.OsArch}}", seconds=20).returncode
