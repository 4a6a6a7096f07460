"""Access tokens. Only their hashes are stored."""

import hashlib
import secrets
import time
from collections.abc import Iterable
from dataclasses import dataclass

from packaging.utils import InvalidName, canonicalize_name
from sqlalchemy import select, update
from sqlalchemy.orm import Session

from allwheel._client.operator_resources import Role
from allwheel._errors import InputError
from allwheel_service.errors import ApiError
from allwheel_service.models import TokenRow

_ROLES_THAT_MAY = {"read": {"read", "upload"}, "upload": {"upload"}, "worker": {"worker"}, "admin": set()}


@dataclass(frozen=True)
class Caller:
    token_id: int
    name: str
    role: str
    projects: tuple[str, ...]

    def has(self, role: Role) -> bool:
        return self.role == "admin" or self.role in _ROLES_THAT_MAY[role]

    def may_change(self, project: str | None) -> bool:
        return self.has("upload") and (not self.projects or project in self.projects)

    def check_role(self, role: Role) -> None:
        if not self.has(role):
            message = f"This needs a token with the {role} role, and this one's is {self.role}. Ask the operator."
            raise ApiError(403, "forbidden", message)

    def check_project(self, project: str | None) -> None:
        if not self.projects or project in self.projects:
            return
        advice = (
            f"Ask the operator for one that covers {project}."
            if project
            else "The source does not state its name: set the 'name' option, or send a source distribution."
        )
        raise ApiError(403, "forbidden", f"This token is limited to {', '.join(self.projects)}. {advice}")


def new_secret() -> str:
    return f"aw_{secrets.token_urlsafe(32)}"


def _hash(secret: str) -> str:
    # A generated secret has 256 random bits, so a slow hash would add nothing.
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def find_caller(session: Session, secret: str) -> Caller | None:
    row = session.scalar(select(TokenRow).where(TokenRow.sha256 == _hash(secret), TokenRow.revoked_at.is_(None)))
    return caller_of(row) if row else None


def caller_of(token: TokenRow) -> Caller:
    return Caller(token.id, token.name, token.role, tuple(token.projects))


def add_token(session: Session, secret: str, name: str, role: Role, projects: Iterable[str] = ()) -> TokenRow:
    try:
        names: list[str] = sorted({canonicalize_name(project, validate=True) for project in projects})
    except InvalidName as error:
        raise InputError(f"A project's {error}. Write it as in a requirements file.") from None
    if names and role != "upload":
        raise InputError("Only an upload token can be limited to projects. Change the role or drop the projects.")
    row = TokenRow(name=name, role=role, projects=names, sha256=_hash(secret), created_at=time.time())
    session.add(row)
    session.flush()
    return row


def install_own_token(session: Session, secret: str, purpose: str, role: Role) -> None:
    """Makes `secret` the one token with this purpose. One that was revoked stays revoked."""
    if session.scalar(select(TokenRow.id).where(TokenRow.sha256 == _hash(secret))):
        return
    earlier = update(TokenRow).where(TokenRow.purpose == purpose, TokenRow.revoked_at.is_(None))
    session.execute(earlier.values(revoked_at=time.time()))
    add_token(session, secret, purpose, role).purpose = purpose
