"""Docker or Podman, through its command line."""

import os
import re
import shlex
import shutil
import subprocess
from dataclasses import dataclass

from allwheel._errors import NoAnswerError, UnavailableError
from allwheel._model.settings import BuilderSettings

# What a client needs to reach its engine and registries. cibuildwheel gets no more, so no CIBW_* changes it.
_CLIENT_VARIABLES = re.compile(
    r"PATH|HOME|USER|LANG|TMPDIR|XDG_\w+|DBUS_SESSION_BUS_ADDRESS|SSH_AUTH_SOCK|SSL_CERT_(FILE|DIR)"
    r"|DOCKER_(HOST|CONTEXT|CONFIG|CERT_PATH|TLS\w*|API_VERSION)|_?CONTAINERS?_\w+|REGISTRY_AUTH_FILE"
)
_PROXY_VARIABLES = re.compile(r"(?i)(https?|no)_proxy")
_ANSWER_SECONDS = 60


@dataclass(frozen=True)
class Engine:
    name: str

    def variables(self, *, with_proxy: bool = False) -> dict[str, str]:
        """Podman passes its own proxy into containers, so only a pull gets it."""
        patterns = [_CLIENT_VARIABLES, *([_PROXY_VARIABLES] if with_proxy else [])]
        return {name: value for name, value in os.environ.items() if any(each.fullmatch(name) for each in patterns)}

    def ask(self, *arguments: str, seconds: float | None = _ANSWER_SECONDS) -> subprocess.CompletedProcess[str]:
        command = [self.name, *arguments]
        try:
            return subprocess.run(
                command, env=self.variables(), stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=seconds
            )
        except subprocess.TimeoutExpired:
            return subprocess.CompletedProcess(command, 1, "", f"no answer in {seconds} s")

    def do(self, *arguments: str) -> str:
        done = self.ask(*arguments, seconds=None)
        if done.returncode:
            raise UnavailableError(
                f"'{self.name} {arguments[0]}' failed: {done.stderr.strip()[-600:]}\n"
                "Check the engine and its free disk space with 'allwheel doctor'."
            )
        return done.stdout.strip()

    def removal_command(self, label: str) -> str:
        """A shell command that removes the containers and images with this label."""
        having = shlex.quote(f"--filter=label={label}")
        # Killed first, since Podman's rm waits ten seconds for a polite stop.
        return (
            f"for id in $({self.name} ps -aq {having}); do {self.name} kill $id; {self.name} rm -fv $id; done; "
            f"for id in $({self.name} images -q {having}); do {self.name} rmi -f $id; done"
        )

    def remove(self, label: str) -> None:
        subprocess.run(self.removal_command(label), shell=True, env=self.variables(), capture_output=True, check=False)


def find_engine(settings: BuilderSettings) -> Engine:
    problems = []
    for engine in map(Engine, [settings.engine] if settings.engine else ["docker", "podman"]):
        if not shutil.which(engine.name):
            problems.append(f"{engine.name} is not installed")
            continue
        answer = engine.ask("ps", "--quiet", "--last=1", seconds=20)
        if not answer.returncode:
            return engine
        problems.append(f"{engine.name} says: {answer.stderr.strip()[:200]}")
    raise NoAnswerError(
        f"No container engine answers ({'; '.join(problems)}).",
        advice="Start Docker, install Podman, or use --runner host.",
    )
