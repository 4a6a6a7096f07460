"""A worker's own settings."""

import socket
from pathlib import Path

import platformdirs
from pydantic import Field
from pydantic_settings import BaseSettings, SettingsConfigDict


class WorkerSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="ALLWHEEL_", env_ignore_empty=True, frozen=True)

    url: str | None = Field(default=None, repr=False)
    token: str | None = Field(default=None, repr=False)
    broker_url: str = Field(default="", repr=False)
    disposable: bool = False
    """This machine is thrown away after its job, so the host runner may run before-all."""
    worker_name: str = Field(default_factory=socket.gethostname)
    work_dir: Path = Field(
        default_factory=lambda: platformdirs.user_state_path("allwheel") / "work"
    )
    retired_file: Path | None = None
    """Keeps a retired worker retired under a supervisor that starts it again."""
