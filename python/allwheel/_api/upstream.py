"""The REST API's names and follows, on a farm with an upstream."""

from datetime import datetime
from typing import Any, Literal

from allwheel._api.builds import RequestBody, Resource

# The codes of refusals that are usual among a requirements file's packages.
NOTHING_TO_FOLLOW = ("pure_python", "no_source", "advised_keep", "private_name", "not_found")


class Name(Resource):
    """Whose a name is, on a farm with an upstream."""

    name: str
    private: bool
    """If so, the index lists only the farm's wheels. If not, it is mixed: the upstream's files are
    listed too."""
    basis: Literal["admin", "reserved", "sources"]
    """`sources`: it is private if a published wheel's source or base wheel is not one of the
    upstream's files."""

    def __str__(self) -> str:
        if not self.private:
            why = ", as an admin decided" if self.basis == "admin" else ""
            return (
                f"{self.name} is mixed{why}: "
                "the index lists the upstream's files beside the farm's wheels."
            )
        reasons = {
            "admin": "an admin decided",
            "reserved": "the operator reserved it",
            "sources": "a wheel of it was built from a file that the upstream did not have",
        }
        return (
            f"{self.name} is private, as {reasons[self.basis]}: "
            "the index lists only the farm's wheels."
        )


class NameRequest(RequestBody):
    private: bool


class FollowedRelease(Resource):
    """What became of one release of a followed project."""

    version: str
    state: Literal["waiting", "skipped", "queued", "running", "succeeded", "failed", "cancelled"]
    """Its build's, once it has one. A release that is kept as published is `skipped`."""
    reason: str
    """Why it waits, was skipped or failed."""
    build_id: str | None


class Follow(Resource):
    """A project whose new upstream releases the farm builds."""

    name: str
    options: dict[str, Any]
    workload_filename: str | None
    delay_hours: float
    checked_at: datetime | None
    """When the upstream last told its releases."""
    problem: str | None
    """Why the latest check for new releases failed."""
    releases: list[FollowedRelease]
    """The ten that were seen last, highest version first."""

    @property
    def notable(self) -> list[FollowedRelease]:
        """The highest release, and any other that is not done with."""
        return self.releases[:1] + [
            each for each in self.releases[1:] if each.state not in ("succeeded", "skipped")
        ]


class Wanted(Resource):
    """A package that installers asked for, and that is not followed."""

    name: str
    version: str
    """The upstream's newest."""
    has_wheels: bool
    """If not, only its build can tell whether it is compiled."""
    requests: int
    """How often its page in the index was asked for."""
    asked_at: datetime
    advice: Literal["build", "measure", "keep"] | None = None
    """As from `allwheel plan`. It is known once `follow -r` has had this version read."""
    advice_reason: str | None = None
