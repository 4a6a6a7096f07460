"""A worker's own settings."""

import socket
from pathlib import Path

import platformdirs
from pydantic import Field
from pydantic_settings import BaseSettings, SettingsConfigDict


class WorkerSettings(BaseSettings):
    """The settings of `allwheel worker`, which also reads those of builds."""

    model_config = SettingsConfigDict(env_prefix="ALLWHEEL_", env_ignore_empty=True, frozen=True)

    url: str | None = Field(default=None, repr=False)
    """The farm's address. By default, that of a service on this machine. Clients read it too."""
    token: str | None = Field(default=None, repr=False)
    """The token for the farm. Clients read it too."""
    broker_url: str = Field(default="", repr=False)
    """The URL of the farm's Redis."""
    disposable: bool = False
    """Says that this machine is thrown away after its job, so the host runner may run a project's
    `before-all` and found tests."""
    worker_name: str = Field(default_factory=socket.gethostname)
    """The worker's name in lists. By default, the host name."""
    work_dir: Path = Field(
        default_factory=lambda: platformdirs.user_state_path("allwheel") / "work"
    )
    """The folder for the worker's jobs and identity, by default `~/.local/state/allwheel/work`. Do
    not copy it between machines."""
    retired_file: Path | None = None
    """A file that the worker creates when it is retired. While it exists, a restarted worker takes
    no job."""
