"""Access tokens and trusted publishers, which only an admin may see or change."""

from difflib import get_close_matches

from fastapi import APIRouter, Request
from sqlalchemy import select
from sqlalchemy.orm import Session

from allwheel._api.builds import UNFINISHED, Page
from allwheel._api.operators import Token, TokenRequest
from allwheel._errors import InputError
from allwheel_service.auth import tokens
from allwheel_service.db.models import BuildRow, ProjectRow, TokenRow
from allwheel_service.db.rows import token_row
from allwheel_service.errors import ApiError
from allwheel_service.routes.access import IS_ADMIN, TheFarm, TheViews
from allwheel_service.routes.publishing import audience_of
from allwheel_service.scheduling import jobs
from allwheel_service.store import DAY
from allwheel_service.views import as_resource

router = APIRouter(prefix="/api/v1", tags=["Tokens"], dependencies=[IS_ADMIN])


@router.post("/tokens", status_code=201)
def create_token(body: TokenRequest, request: Request, farm: TheFarm) -> Token:
    """Makes a token or trusted publisher. Only this reply has a secret. Needs the admin role."""
    secret = tokens.new_secret()
    with farm.database.writing() as session:
        row = tokens.add_token(session, secret, body.name, body.role, body.projects)
        row.expires_at = body.expires_in_days and row.created_at + body.expires_in_days * DAY
        if body.publisher:
            audience_of(request, farm)
            if not (body.projects and body.role == "upload"):
                raise InputError("Give a trusted publisher the upload role and a project.")
            row.publisher = body.publisher.model_dump()
        made = _token_of(session, row, None if body.publisher else secret)
        if not body.new_projects:
            _check_spelling(session, made)
        return made


def _check_spelling(session: Session, token: Token) -> None:
    """Only an upload token has a use for a new project, and then not one so like another."""
    known = session.scalars(select(ProjectRow.name)).all()
    for name in token.unknown_projects:
        similar = get_close_matches(name, known, 1, 0.75)
        if similar or token.role == "read":
            raise ApiError(
                400,
                "unknown_project",
                f"The farm has no wheel of {name}. "
                + (f"Did you mean {similar[0]}? " if similar else "")
                + "Correct the name, or confirm it with 'new projects'.",
            )


@router.get("/tokens")
def list_tokens(views: TheViews) -> Page[Token]:
    """Lists the tokens and trusted publishers. Needs the admin role."""
    # The embedded worker gets a new token at each start.
    of_interest = TokenRow.purpose.is_(None) | TokenRow.revoked_at.is_(None)
    rows = views.session.scalars(select(TokenRow).where(of_interest).order_by(TokenRow.id))
    return Page[Token](items=[_token_of(views.session, row) for row in rows.all()])


@router.delete("/tokens/{token_id}")
def revoke_token(token_id: str, farm: TheFarm) -> Token:
    """Revokes a token for good, and cancels its unfinished builds. Needs the admin role."""
    with farm.changing() as session:
        token = token_row(session, token_id)
        tokens.revoke(token)
        unfinished = select(BuildRow).filter_by(token=token).where(BuildRow.state.in_(UNFINISHED))
        for build in session.scalars(unfinished).all():
            jobs.cancel(session, build, f"an admin, who revoked the token of {token.name}")
        return _token_of(session, token)


def _token_of(session: Session, row: TokenRow, secret: str | None = None) -> Token:
    known = session.scalars(select(ProjectRow.name).where(ProjectRow.name.in_(row.projects)))
    cancelled = select(BuildRow.id).filter_by(token_id=row.id, state="cancelled")
    since = row.revoked_at and session.scalars(
        cancelled.where(BuildRow.finished_at >= row.revoked_at)
    )
    return as_resource(
        Token,
        row,
        id=str(row.id),
        revoked=row.revoked_at is not None,
        secret=secret,
        state=row.state,
        unknown_projects=sorted(set(row.projects).difference(known)),
        cancelled_builds=list(map(str, sorted(since or ()))),
    )
