"""The REST API's workers, queues and tokens."""

import re
from datetime import datetime
from typing import Literal

from pydantic import Field, field_validator

from allwheel._api.builds import RequestBody, Resource
from allwheel._api.publishing import Publisher
from allwheel._driver.protocol import listed

Role = Literal["read", "upload", "worker", "admin"]
TokenState = Literal["active", "expired", "revoked"]

_MOST_LISTED = 10


class Worker(Resource):
    """A registered worker."""

    id: str
    name: str
    state: Literal["idle", "busy", "offline", "retired"]
    cpu: str
    arch: str
    levels: list[str]
    """Levels of another architecture than `arch` are emulated."""
    runner: str
    last_seen_at: datetime
    build_id: str | None
    job_id: str | None


class Queue(Resource):
    """The jobs whose top tested level is this one."""

    level: str
    queued: int
    running: int


class Retirement(Resource):
    """What retiring a worker does. The first three lists hold the ids of queued builds."""

    failing: list[str]
    """These cannot do without it."""
    reduced: list[str]
    """These would be built with fewer levels."""
    waiting: list[str]
    """These would wait, as no worker is left."""
    levels_offline: list[str] = Field(default=[])
    """The worker's levels that no other online worker runs."""

    def __str__(self) -> str:
        fates = (
            (self.failing, "will fail, as no other worker runs their levels"),
            (self.reduced, "will lose the levels that only this worker runs"),
            (self.waiting, "will wait, as no other worker is left"),
        )
        sentences = [
            f"Queued builds {fate}: {listed(ids, _MOST_LISTED)}." for ids, fate in fates if ids
        ]
        if self.levels_offline:
            sentences.append(f"No other online worker runs {', '.join(self.levels_offline)}.")
        return " ".join(sentences)


class Health(Resource):
    broker_answers: bool
    """While it does not, uploads are accepted and their jobs wait."""
    workers_online: int


class TokenRequest(RequestBody):
    name: str
    """One line of at most 100 characters."""
    role: Role
    projects: list[str] = Field(default=[], max_length=1000)
    """For the read and upload roles: the only projects that it may use. Empty for all."""
    new_projects: bool = False
    """Accepts a project's name even if it looks mistyped."""
    expires_in_days: float | None = Field(default=None, gt=0, le=36500)
    publisher: Publisher | None = None
    """Makes a trusted publisher, which has no secret."""

    @field_validator("name")
    @classmethod
    def _check_name(cls, name: str) -> str:
        if not re.fullmatch(r"[^\x00-\x1f\x7f\ud800-\udfff]{1,100}", name):
            raise ValueError("A token's name must be one line of 1 to 100 characters. Change it.")
        return name


class Token(Resource):
    """An access token or a trusted publisher."""

    id: str
    name: str
    role: Role
    projects: list[str]
    created_at: datetime
    revoked: bool
    state: TokenState
    expires_at: datetime | None
    publisher: Publisher | None
    unknown_projects: list[str]
    """Those of `projects` that have no wheel on the farm."""
    cancelled_builds: list[str]
    """The builds that revoking it cancelled."""
    secret: str | None = None
    """Shown once, when the token is made."""
