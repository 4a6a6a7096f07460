"""Workers, queues and tokens."""

from fastapi import APIRouter
from sqlalchemy import select

from allwheel._api.builds import Page
from allwheel._api.operators import Queue, Retirement, Token, TokenRequest, Worker
from allwheel_service.auth import tokens
from allwheel_service.db.models import TokenRow
from allwheel_service.db.rows import token_row, worker_row
from allwheel_service.routes.access import IS_ADMIN, MAY_READ, TheFarm, TheViews
from allwheel_service.views import token_of

router = APIRouter(prefix="/api/v1")


@router.get("/workers", tags=["Workers"], dependencies=[MAY_READ])
def list_workers(views: TheViews) -> Page[Worker]:
    """Lists the registered workers."""
    return Page[Worker](items=views.workers())


@router.get("/workers/{worker_id}/retire-check", tags=["Workers"], dependencies=[MAY_READ])
def check_retirement(worker_id: str, views: TheViews) -> Retirement:
    """Says what retiring a worker would do to the queued builds."""
    return views.fleet.retirement(worker_row(views.session, worker_id))


@router.post("/workers/{worker_id}/retire", tags=["Workers"], dependencies=[IS_ADMIN])
def retire_worker(worker_id: str, farm: TheFarm, views: TheViews) -> Worker:
    """Stops counting on a worker's levels.

    If it is running, it finishes its job and exits. Needs the admin role.
    """
    with farm.changing() as session:
        worker = worker_row(session, worker_id)
        worker.retired = True
    return views.worker(worker)


@router.get("/queues", tags=["Workers"], dependencies=[MAY_READ])
def list_queues(views: TheViews) -> Page[Queue]:
    """Counts the queued and running jobs of each level."""
    return Page[Queue](items=views.queues())


@router.post("/tokens", tags=["Tokens"], dependencies=[IS_ADMIN], status_code=201)
def create_token(body: TokenRequest, farm: TheFarm) -> Token:
    """Makes a token. Only this reply has its secret. Needs the admin role."""
    secret = tokens.new_secret()
    with farm.database.writing() as session:
        return token_of(
            tokens.add_token(session, secret, body.name, body.role, body.projects), secret
        )


@router.get("/tokens", tags=["Tokens"], dependencies=[IS_ADMIN])
def list_tokens(views: TheViews) -> Page[Token]:
    """Lists the tokens. Needs the admin role."""
    # The embedded worker gets a new token at each start.
    of_interest = TokenRow.purpose.is_(None) | TokenRow.revoked_at.is_(None)
    rows = views.session.scalars(select(TokenRow).where(of_interest).order_by(TokenRow.id))
    return Page[Token](items=[token_of(row) for row in rows])


@router.delete("/tokens/{token_id}", tags=["Tokens"], dependencies=[IS_ADMIN])
def revoke_token(token_id: str, farm: TheFarm) -> Token:
    """Revokes a token for good. Needs the admin role."""
    with farm.database.writing() as session:
        token = token_row(session, token_id)
        tokens.revoke(token)
        return token_of(token)
