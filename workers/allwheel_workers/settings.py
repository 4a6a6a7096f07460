"""A worker's own settings, and the care of its secrets."""

import ctypes
import os
import signal
import socket
from pathlib import Path

import platformdirs
from pydantic import Field
from pydantic_settings import BaseSettings, SettingsConfigDict

from allwheel._api.workers import PARENT_VARIABLE

_SECRETS = ("TOKEN", "ADMIN_TOKEN", "WORKER_TOKEN", "URL", "BROKER_URL", "DATABASE_URL")
_PR_SET_PDEATHSIG, _PR_SET_DUMPABLE = 1, 4


class WorkerSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="ALLWHEEL_", env_ignore_empty=True, frozen=True)

    url: str | None = Field(default=None, repr=False)
    token: str | None = Field(default=None, repr=False)
    broker_url: str = Field(default="", repr=False)
    disposable: bool = False
    """This machine is thrown away after its job, so the host runner may run a project's before-all."""
    worker_name: str = Field(default_factory=socket.gethostname)
    work_dir: Path = Field(
        default_factory=lambda: platformdirs.user_state_path("allwheel") / "work"
    )
    retired_file: Path | None = None
    """Keeps a retired worker retired under a supervisor that starts it again."""


def hide_secrets() -> None:
    """Keeps them from whatever this process starts."""
    for name in _SECRETS:
        os.environ.pop(f"ALLWHEEL_{name}", None)
    # /proc still has the environment that we started with. This closes it to unprivileged processes of our user.
    ctypes.CDLL(None).prctl(_PR_SET_DUMPABLE, ctypes.c_ulong(0))


def end_with_parent() -> None:
    """For a worker that `serve` or `--jobs` started: if that is killed, this stops as on Ctrl-C."""
    if parent := os.environ.pop(PARENT_VARIABLE, None):
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGINT))
        if os.getppid() != int(parent):
            raise KeyboardInterrupt
