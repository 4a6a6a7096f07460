"""HTTP to the service, for the client and the workers: failures become our own errors."""

import hashlib
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from http import HTTPStatus
from pathlib import Path
from typing import Any, TypeVar

import httpx2
from pydantic import BaseModel, ValidationError

from allwheel._api import PROTOCOL_VERSION, VERSION_HEADER
from allwheel._api.builds import ErrorReply
from allwheel._api.publishing import LONGEST_SECONDS, MintedToken
from allwheel._client.discovery import default_token, default_url
from allwheel._client.publishing import MintedAuth, has_identity, identity_token
from allwheel._errors import AllwheelError, InputError, NoAnswerError, UnavailableError

TIMEOUT_SECONDS = 600
_Model = TypeVar("_Model", bound=BaseModel)


class RefusalError(InputError):
    """The service understood the request and turned it down."""


class DiskFullError(UnavailableError):
    """Unlike the other reasons to be unavailable, this one does not pass by itself."""


class ServiceFaultError(UnavailableError):
    """The service is there, and broke on this request. The same request may well break it again."""


class Connection:
    """A service's address, with the token for it."""

    def __init__(
        self, url: str | None = None, token: str | None = None, timeout: float = TIMEOUT_SECONDS
    ) -> None:
        given = (url or default_url()).rstrip("/")
        try:
            parsed = httpx2.URL(given)
        except httpx2.InvalidURL:
            parsed = httpx2.URL()
        if parsed.scheme not in ("http", "https") or not parsed.host:
            raise InputError(
                "The service's URL is not valid. "
                "Set ALLWHEEL_URL to one like https://wheels.example.org."
            )
        self.url = str(parsed.copy_with(userinfo=b"")).rstrip("/")
        token = (token or parsed.password or default_token(self.url)).strip()
        if not (token.isascii() and token.isprintable()):
            raise InputError("The token holds characters that no token has. Copy it again.")
        self._minted = MintedAuth(self.mint_token) if has_identity() and not token else None
        self._http = httpx2.Client(
            auth=self._minted,
            base_url=self.url,
            headers={VERSION_HEADER: PROTOCOL_VERSION}
            | ({"Authorization": f"Bearer {token}"} if token else {}),
            timeout=httpx2.Timeout(timeout, connect=10),
            # A proxy cannot reach this machine's loopback, and must not see the token.
            mounts={f"all://{host}": None for host in ("127.0.0.1", "[::1]", "localhost")},
            # Loading the certificates is slow, and redirects are never followed.
            verify=parsed.scheme == "https",
        )

    def mint_token(self) -> str:
        """Trades this CI job's OIDC token for an upload token."""
        body = {"token": identity_token(self.url), "seconds": LONGEST_SECONDS}
        return self.ask(MintedToken, "POST", "/_/oidc/mint-token", json=body, auth=None).token

    def close(self) -> None:
        if self._minted and (token := self._minted.token):
            self._minted = None
            # It expires anyway.
            with suppress(AllwheelError):
                self.send("POST", "/_/oidc/burn-token", json={"token": token}, timeout=10)
        self._http.close()

    @contextmanager
    def stream(
        self, method: str, path: str, *, checks_version: bool = False, **arguments: Any
    ) -> Iterator[httpx2.Response]:
        """Yields a successful reply. With `checks_version`, it must state our version."""
        try:
            with self._http.stream(method, path, **arguments) as response:
                if not response.is_success:
                    raise self._error(response)
                if checks_version and response.headers.get(VERSION_HEADER) != PROTOCOL_VERSION:
                    message = (
                        f"The service at {self.url} runs an older Allwheel. "
                        "Upgrade it, or use its version here."
                    )
                    raise RefusalError(message, code="other_version")
                yield response
        except httpx2.RequestError as error:
            raise NoAnswerError(
                f"The service at {self.url} does not answer"
                f" ({str(error) or type(error).__name__}).",
                advice="Start it with 'allwheel serve', or set ALLWHEEL_URL.",
            ) from None

    def send(self, method: str, path: str, **arguments: Any) -> bytes:
        with self.stream(method, path, **arguments) as response:
            return response.read()

    def ask(self, model: type[_Model], method: str, path: str, **arguments: Any) -> _Model:
        try:
            return model.model_validate_json(self.send(method, path, **arguments))
        except ValidationError:
            raise UnavailableError(
                f"The reply from {self.url} is not a farm's. Check ALLWHEEL_URL."
            ) from None

    def download(
        self,
        path: str,
        destination: Path,
        sha256: str | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        """Saves a file. `destination` appears whole, or not at all."""
        digest = hashlib.sha256()
        # The bytes are taken as they come, since a proxy may call a .tar.gz gzip-encoded.
        headers = {**(headers or {}), "Accept-Encoding": "identity"}
        with tempfile.TemporaryDirectory(dir=destination.parent, prefix=".download-") as folder:
            partial = Path(folder, "file")
            with self.stream("GET", path, headers=headers) as response, partial.open("wb") as file:
                for chunk in response.iter_raw():
                    digest.update(chunk)
                    file.write(chunk)
            if sha256 and digest.hexdigest() != sha256:
                message = (
                    f"{destination.name} arrived with the wrong SHA-256. "
                    "Try again, then tell the operator."
                )
                raise RefusalError(message, code="checksum")
            partial.replace(destination)

    def _error(self, response: httpx2.Response) -> Exception:
        is_fault = response.status_code == HTTPStatus.INTERNAL_SERVER_ERROR
        unavailable = ServiceFaultError if is_fault else UnavailableError
        try:
            problem = ErrorReply.model_validate_json(response.read()).error
        except ValidationError:
            answer = f"{self.url} answered {response.status_code} {response.reason_phrase}"
            if response.status_code == HTTPStatus.REQUEST_ENTITY_TOO_LARGE:
                return RefusalError(
                    f"{answer}. Send less, or raise the limit of the proxy in front.",
                    code="too_large",
                )
            if response.has_redirect_location:
                answer += f", pointing to {response.headers['location']}"
            return unavailable(
                f"{answer}. Check ALLWHEEL_URL and the proxy in front of the service."
            )
        if response.status_code == HTTPStatus.INSUFFICIENT_STORAGE:
            return DiskFullError(problem.message)
        if response.is_server_error:
            return unavailable(problem.message)
        return RefusalError(problem.message, code=problem.code)
