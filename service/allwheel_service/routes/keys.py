"""The public keys that check provenance."""

from fastapi import APIRouter
from fastapi.responses import PlainTextResponse

from allwheel_service.auth.signing import signing_keys
from allwheel_service.routes.access import IS_ADMIN, MAY_READ, TheFarm

router = APIRouter(prefix="/api/v1", tags=["Keys"], default_response_class=PlainTextResponse)


@router.get("/keys", dependencies=[MAY_READ])
def list_keys(farm: TheFarm) -> str:
    """Returns each public key that has signed provenance, as PEM text. The current one is first."""
    return "".join(key.public_key for key in signing_keys(farm.database))


@router.post("/keys", dependencies=[IS_ADMIN])
def replace_key(farm: TheFarm) -> str:
    """Makes a new key to sign with, and returns all public keys. Needs the admin role."""
    return "".join(key.public_key for key in signing_keys(farm.database, replace=True))
