"""Where a build's source came from."""

import re
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, field_validator

# Only the groups are kept. Credentials stand before the host, or in a query.
_URL = re.compile(
    r"(?:git\+)?(https?|ssh|git)://(?:[^/?#]*@)?([\w.-]+(?::\d+)?/[\w./~%+-]+)(?:[?#][^@]*)?"
)
_AS_FOR_SCP = re.compile(r"^(?:[^/]*@)?([\w.-]{2,}):(?!//)/?")


class Origin(BaseModel):
    """The repository, commit and tag of a source."""

    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)

    repository: str | None = Field(default=None, max_length=2000)
    """Its URL, without credentials. Null if it is a local path, or cannot be shown safely."""
    commit: str = Field(pattern=r"^([0-9a-f]{40}|[0-9a-f]{64})$")
    tag: str | None = Field(default=None, pattern=r"^[^\x00-\x20\x7f]+$", max_length=1000)
    modified: bool = False
    """The sender said that the files differ from the commit's."""
    proved_by: str | None = None
    """The issuer whose token proved that a CI job for this commit sent the source. Null if the
    sender only stated it."""

    def as_stated(self) -> Self:
        return self.model_copy(update={"proved_by": None})

    def describe(self) -> str:
        place = " ".join(filter(None, [self.repository, self.tag, self.commit]))
        basis = f"proved by {self.proved_by}" if self.proved_by else "as stated"
        return f"{place}{', with changes' if self.modified else ''}, {basis}"

    @field_validator("repository")
    @classmethod
    def _without_credentials(cls, remote: str | None) -> str | None:
        match = _URL.fullmatch(_AS_FOR_SCP.sub(r"ssh://\1/", remote or ""))
        return match and f"{match[1]}://{match[2]}"
