"""Trades a CI job's verified claims for a trusted publisher's short-lived upload token."""

import time
from fnmatch import fnmatchcase
from typing import Any

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from allwheel._api.publishing import MintedToken, MintRequest, Publisher
from allwheel._model.origin import Origin
from allwheel_service.auth.identity import CLOCK_SKEW_SECONDS
from allwheel_service.auth.tokens import hashed, new_secret
from allwheel_service.db.models import MintedTokenRow, TokenRow
from allwheel_service.errors import ApiError


def active_publishers(session: Session) -> dict[TokenRow, Publisher]:
    rows = session.scalars(select(TokenRow).where(TokenRow.publisher.is_not(None)))
    return {row: Publisher.model_validate(row.publisher) for row in rows if row.state == "active"}


def mint(session: Session, request: MintRequest, claims: dict[str, Any]) -> MintedToken:
    """`claims` are those of the request's token, which has been verified."""
    now, publisher = time.time(), _publisher_for(session, claims)
    # Without the signature, which can be written in several ways.
    identity = hashed(request.token.rpartition(".")[0])
    if session.get(MintedTokenRow, identity):
        raise ApiError(
            403,
            "token_reused",
            "The CI job's token was traded before. For several commands, first run:"
            " export ALLWHEEL_TOKEN=$(allwheel token mint)",
        )
    session.execute(
        delete(MintedTokenRow).where(
            MintedTokenRow.expires_at < now, MintedTokenRow.identity_expires_at < now
        )
    )
    minted = MintedToken(token=new_secret(), expires=int(now) + request.seconds)
    session.add(
        MintedTokenRow(
            identity_sha256=identity,
            # Twice, so that it is remembered while a request that passed the check is under way.
            identity_expires_at=int(claims["exp"]) + 2 * CLOCK_SKEW_SECONDS,
            sha256=hashed(minted.token),
            token_id=publisher.id,
            origin=_origin_in(claims),
            expires_at=minted.expires,
        )
    )
    return minted


def _publisher_for(session: Session, claims: dict[str, Any]) -> TokenRow:
    """The one publisher that the claims match. A refusal shows nothing of the publishers' own."""
    differing = {
        row: [
            f"{name}={claims.get(name, '(none)')}"
            for name, pattern in publisher.claims.items()
            if name not in claims or not fnmatchcase(str(claims[name]), pattern)
        ]
        for row, publisher in active_publishers(session).items()
        if publisher.issuer == claims["iss"]
    }
    matching = [row for row in differing if not differing[row]]
    if len(matching) == 1:
        return matching[0]
    if matching:
        message = "Several trusted publishers match. Ask an admin for one with all their projects."
        raise ApiError(403, "several_publishers", message)
    nearest = min(differing.values(), key=len, default=[])
    message = f"No trusted publisher matches the job's claims {', '.join(nearest)}. Ask an admin."
    raise ApiError(403, "wrong_claims", message)


def _origin_in(claims: dict[str, Any]) -> dict[str, Any] | None:
    """What GitHub's or GitLab's claims say of the job's commit."""
    issuer = claims["iss"]
    # GitHub's issuers are named after their servers. GitLab's is the server itself.
    server = issuer.split("/")[2].replace("githubusercontent", "github")
    try:
        return Origin(
            repository=(
                f"{issuer}/{claims['project_path']}"
                if "project_path" in claims
                else f"https://{server.removeprefix('token.actions.')}/{claims['repository']}"
            ),
            commit=claims["sha"],
            tag=claims["ref"].removeprefix("refs/tags/") if claims["ref_type"] == "tag" else None,
            proved_by=issuer,
        ).model_dump()
    except (KeyError, ValueError):
        return None
