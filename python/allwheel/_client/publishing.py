"""Trusted publishing: a CI job's own OIDC token takes the place of a stored one."""

import os
import threading
from collections.abc import Callable, Generator

import httpx2

from allwheel._api.publishing import TRUSTWORTHY_URL
from allwheel._errors import InputError, UnavailableError

_GIVEN = "ALLWHEEL_ID_TOKEN"
_GITHUB = "ACTIONS_ID_TOKEN_REQUEST_URL"


def has_identity() -> bool:
    return bool(os.environ.get(_GIVEN) or os.environ.get(_GITHUB))


def identity_token(farm_url: str) -> str:
    """This job's OIDC token for the farm.

    The farm is not asked for its audience: it could name PyPI's, and publish there as this job.
    """
    if not TRUSTWORTHY_URL.fullmatch(farm_url):
        raise InputError("Trusted publishing needs an https:// URL. Change ALLWHEEL_URL.")
    if token := os.environ.get(_GIVEN):
        return token
    try:
        url = httpx2.URL(os.environ[_GITHUB]).copy_set_param("audience", farm_url)
        headers = {"Authorization": f"Bearer {os.environ['ACTIONS_ID_TOKEN_REQUEST_TOKEN']}"}
        return str(httpx2.get(url, headers=headers, timeout=30).raise_for_status().json()["value"])
    except (httpx2.HTTPError, KeyError, ValueError) as error:
        raise UnavailableError(
            f"This job has no OIDC token ({error!r}). On GitHub, give it 'id-token: write'."
            f" Elsewhere, set {_GIVEN}."
        ) from None


class MintedAuth(httpx2.Auth):
    """Mints a token when the farm first asks for one, as a job may be able to do so only once."""

    def __init__(self, mint: Callable[[], str]) -> None:
        self.token = ""
        self._mint = mint
        self._minting = threading.Lock()

    def auth_flow(
        self, request: httpx2.Request
    ) -> Generator[httpx2.Request, httpx2.Response, None]:
        if not self.token and (yield request).status_code != httpx2.codes.UNAUTHORIZED:
            return
        with self._minting:
            self.token = self.token or self._mint()
        request.headers["Authorization"] = f"Bearer {self.token}"
        yield request
