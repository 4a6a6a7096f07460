"""Trusted publishing: the routes of PyPI and PEP 807, none of which needs a farm's token."""

import time
from typing import Annotated
from urllib.parse import urlsplit

from anyio.to_thread import run_sync
from fastapi import APIRouter, Depends, Request
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError
from sqlalchemy import update

from allwheel._api.publishing import MintedToken, MintRequest
from allwheel_service.auth import publishers
from allwheel_service.auth.identity import verified_claims
from allwheel_service.auth.tokens import hashed
from allwheel_service.db.models import MintedTokenRow
from allwheel_service.errors import not_found
from allwheel_service.routes.access import TheFarm, base_url, is_loopback

router = APIRouter(include_in_schema=False)


def audience_of(request: Request, farm: TheFarm) -> str:
    """The farm's URL. From a Host header alone, a caller could name any other farm's."""
    if not (farm.settings.public_url or is_loopback(request.url.netloc)):
        raise not_found("trusted publishing here", "The service needs ALLWHEEL_PUBLIC_URL for it.")
    return base_url(request)


_Audience = Annotated[str, Depends(audience_of)]


async def _mint_request(request: Request) -> MintRequest:
    # uv sends JSON without saying so.
    try:
        return MintRequest.model_validate_json(await request.body())
    except ValidationError as error:
        raise RequestValidationError(error.errors()) from None


_Body = Annotated[MintRequest, Depends(_mint_request)]


@router.get("/.well-known/pytp")
def discover_publishing(url: _Audience, discover: str) -> dict[str, str]:
    if discover.rstrip("/") != f"{urlsplit(url).path}/legacy":
        raise not_found("such upload URL", f"This farm's is {url}/legacy/.")
    return {
        "audience-endpoint": f"{url}/_/oidc/audience",
        "token-mint-endpoint": f"{url}/_/oidc/mint-token",
    }


@router.get("/_/oidc/audience")
def get_audience(audience: _Audience) -> dict[str, str]:
    return {"audience": audience}


@router.post("/_/oidc/mint-token")
async def mint_token(body: _Body, audience: _Audience, farm: TheFarm) -> MintedToken:
    def issuers() -> set[str]:
        with farm.database.reading() as session:
            return {each.issuer for each in publishers.active_publishers(session).values()}

    def mint() -> MintedToken:
        with farm.database.writing() as session:
            return publishers.mint(session, body, claims)

    claims = await verified_claims(body.token, await run_sync(issuers), audience)
    return await run_sync(mint)


@router.post("/_/oidc/burn-token")
def burn_token(body: _Body, farm: TheFarm) -> dict[str, bool]:
    """Ends a minted token early. Its builds go on."""
    minted = update(MintedTokenRow).where(MintedTokenRow.sha256 == hashed(body.token))
    farm.database.apply(minted.values(expires_at=time.time()).returning(MintedTokenRow.token_id))
    return {"success": True}
