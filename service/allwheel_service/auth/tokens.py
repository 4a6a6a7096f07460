"""Access tokens. Only their hashes are stored."""

import hashlib
import logging
import secrets
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from packaging.utils import InvalidName, canonicalize_name
from sqlalchemy import select, update
from sqlalchemy.orm import Session

from allwheel._api.operators import Role
from allwheel._errors import InputError
from allwheel._model.origin import Origin
from allwheel_service.db.models import MintedTokenRow, TokenRow
from allwheel_service.errors import ApiError

_ROLES_THAT_MAY = {
    "read": {"read", "upload"},
    "upload": {"upload"},
    "worker": {"worker"},
    "admin": set(),
}
UNKNOWN_TOKEN = "The token has expired, or is unknown or revoked. Ask the operator for a new one."
_REPLACED = "replaced"
_log = logging.getLogger("allwheel.service")


@dataclass(frozen=True)
class Caller:
    """Whoever presented a valid token."""

    token_id: int
    name: str
    role: str
    projects: tuple[str, ...]
    minted_sha256: str | None = None
    """Set for the short-lived token of a trusted publisher."""
    origin: Origin | None = None
    """What the CI token that was traded for this one proved."""
    is_confined: bool = False
    """It is limited to projects and the farm is private, so it may read no other."""
    needs_isolation: bool = False
    """The request came by a way on which the farm does not allow the host runner."""
    has_left: Callable[[], bool] = lambda: False
    """Whether it has stopped waiting for the reply. Call it on one of the request's threads."""

    def has(self, role: Role) -> bool:
        return self.role == "admin" or self.role in _ROLES_THAT_MAY[role]

    def may_read(self, project: str) -> bool:
        return not self.is_confined or project in self.projects

    def may_change(self, project: str | None) -> bool:
        """Whether it may build, cancel and yank for `project`."""
        return self.has("upload") and (not self.projects or project in self.projects)

    def check_role(self, role: Role) -> None:
        if not self.has(role):
            raise ApiError(
                403,
                "forbidden",
                f"This needs a token with the {role} role, and this one's is {self.role}."
                " Ask the operator.",
            )

    def check_project(self, project: str | None) -> None:
        """Refuses a token that is limited to other projects."""
        if not self.projects or project in self.projects:
            return
        if not project:
            advice = (
                "The source does not state its name: set the 'name' option, or send a source"
                " distribution."
            )
        else:
            # The name may be from a build that it cannot see.
            shown = project if self.may_read(project) else "this project too"
            advice = f"Ask the operator for one that covers {shown}."
        raise ApiError(
            403, "forbidden", f"This token is limited to {', '.join(self.projects)}. {advice}"
        )


def new_secret() -> str:
    return f"aw_{secrets.token_urlsafe(32)}"


def hashed(secret: str) -> str:
    # A generated secret has 256 random bits, so a slow hash would add nothing.
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def find_caller(session: Session, secret: str) -> Caller | None:
    """The holder of `secret`. None if it is unknown, expired or revoked."""
    sha256 = hashed(secret)
    if row := session.scalar(select(TokenRow).filter_by(sha256=sha256)):
        return caller_of(row) if row.state == "active" else None
    if not (minted := session.scalar(select(MintedTokenRow).filter_by(sha256=sha256))):
        return None
    caller = replace(
        caller_of(session.get_one(TokenRow, minted.token_id)),
        minted_sha256=sha256,
        origin=Origin.model_validate(minted.origin) if minted.origin else None,
    )
    return caller if is_active(session, caller) else None


def is_active(session: Session, caller: Caller) -> bool:
    """Whether the caller's token still works."""
    if caller.minted_sha256:
        end = select(MintedTokenRow.expires_at).filter_by(sha256=caller.minted_sha256)
        if (session.scalar(end) or 0) <= time.time():
            return False
    return session.get_one(TokenRow, caller.token_id).state == "active"


def caller_of(token: TokenRow) -> Caller:
    return Caller(token.id, token.name, token.role, tuple(token.projects))


def add_token(
    session: Session, secret: str, name: str, role: Role, projects: Iterable[str] = ()
) -> TokenRow:
    try:
        names: list[str] = sorted(
            {canonicalize_name(project, validate=True) for project in projects}
        )
    except InvalidName as error:
        raise InputError(f"A project's {error}. Write it as in a requirements file.") from None
    if names and role not in ("read", "upload"):
        raise InputError(
            "Only a read or upload token can be limited to projects. Change the role or drop the"
            " projects."
        )
    row = TokenRow(
        name=name, role=role, projects=names, sha256=hashed(secret), created_at=time.time()
    )
    session.add(row)
    session.flush()
    return row


def install_own_token(session: Session, secret: str, purpose: str, role: Role) -> None:
    """Makes `secret` the one token with this purpose. One that an admin revoked stays revoked."""
    row = session.scalar(select(TokenRow).where(TokenRow.sha256 == hashed(secret)))
    if row and row.role != role:
        raise InputError(
            f"The {purpose} token is known as one with the {row.role} role. Make a new one for this"
            " use."
        )
    others = (
        TokenRow.purpose == purpose,
        TokenRow.revoked_at.is_(None),
        TokenRow.sha256 != hashed(secret),
    )
    session.execute(
        update(TokenRow).where(*others).values(revoked_at=time.time(), purpose=_REPLACED)
    )
    if row and row.revoked_at and row.purpose != _REPLACED:
        _log.warning("The %s token was revoked, and stays so. Set a new one.", purpose)
        return
    row = row or add_token(session, secret, purpose, role)
    row.purpose, row.revoked_at = purpose, None


def revoke(row: TokenRow) -> None:
    """Revokes a token for good, even if the service is given it again as its own."""
    row.revoked_at, row.purpose = row.revoked_at or time.time(), None
