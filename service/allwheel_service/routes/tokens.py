"""Access tokens, which only an admin may see or change."""

from fastapi import APIRouter
from sqlalchemy import select

from allwheel._api.builds import Page
from allwheel._api.operators import Token, TokenRequest
from allwheel_service.auth import tokens
from allwheel_service.db.models import TokenRow
from allwheel_service.db.rows import token_row
from allwheel_service.routes.access import IS_ADMIN, TheFarm, TheViews
from allwheel_service.views import token_of

router = APIRouter(prefix="/api/v1", tags=["Tokens"], dependencies=[IS_ADMIN])


@router.post("/tokens", status_code=201)
def create_token(body: TokenRequest, farm: TheFarm) -> Token:
    """Makes a token. Only this reply has its secret. Needs the admin role."""
    secret = tokens.new_secret()
    with farm.database.writing() as session:
        return token_of(
            tokens.add_token(session, secret, body.name, body.role, body.projects), secret
        )


@router.get("/tokens")
def list_tokens(views: TheViews) -> Page[Token]:
    """Lists the tokens. Needs the admin role."""
    # The embedded worker gets a new token at each start.
    of_interest = TokenRow.purpose.is_(None) | TokenRow.revoked_at.is_(None)
    rows = views.session.scalars(select(TokenRow).where(of_interest).order_by(TokenRow.id))
    return Page[Token](items=[token_of(row) for row in rows])


@router.delete("/tokens/{token_id}")
def revoke_token(token_id: str, farm: TheFarm) -> Token:
    """Revokes a token for good. Needs the admin role."""
    with farm.database.writing() as session:
        token = token_row(session, token_id)
        tokens.revoke(token)
        return token_of(token)
