"""The shapes of trusted publishing, which follows PyPI's protocol and PEP 807."""

import re
from typing import Literal

from pydantic import Field, field_validator

from allwheel._api.builds import RequestBody, Resource

# The least and the most that PEP 807 allows.
SHORTEST_SECONDS, LONGEST_SECONDS = 900, 21600
TRUSTWORTHY_URL = re.compile(
    r"(https://[\w.-]+|http://(localhost|127\.0\.0\.1|\[::1\]))(:\d+)?(/[\w./~-]*)?", re.ASCII
)
"""Nobody on the way can read or change a request to such a URL."""

_NAMING_CLAIMS = ("repository", "repository_id", "project_path", "project_id", "sub")


class Publisher(RequestBody):
    """The CI jobs that may trade their OIDC token for an upload token."""

    issuer: str
    """Such as `https://token.actions.githubusercontent.com` or `https://gitlab.com`."""
    claims: dict[str, str]
    """All must match. A value is a shell pattern, such as `refs/tags/*`."""

    @field_validator("issuer")
    @classmethod
    def _check_issuer(cls, issuer: str) -> str:
        if not TRUSTWORTHY_URL.fullmatch(issuer):
            raise ValueError("The issuer must be an https:// URL. Copy it from a token's 'iss'.")
        return issuer

    @field_validator("claims")
    @classmethod
    def _check_claims(cls, claims: dict[str, str]) -> dict[str, str]:
        if not "".join([*claims, *claims.values()]).isprintable():
            raise ValueError("A claim has a control character. Remove it.")
        if not any(re.fullmatch(r"[^*?\[]+", claims.get(name, "")) for name in _NAMING_CLAIMS):
            raise ValueError(
                "These claims could match a stranger's CI job. Give one of"
                f" {', '.join(_NAMING_CLAIMS)} in full, with no pattern."
            )
        return claims


class MintRequest(Resource):
    token: str
    """The CI job's OIDC token."""
    features: list[Literal["multi-use-token"]] = Field(default=[])
    seconds: int = Field(default=SHORTEST_SECONDS, ge=SHORTEST_SECONDS, le=LONGEST_SECONDS)
    """How long the upload token lasts. Only Allwheel has this field."""


class MintedToken(Resource):
    token: str
    expires: int
    """In seconds since the epoch."""
