"""Checks a CI job's OIDC token against its issuer's keys."""

import json
import time
from collections import defaultdict
from collections.abc import Collection
from typing import Any

import anyio
import httpx2
import jwt

from allwheel_service.errors import ApiError

CLOCK_SKEW_SECONDS = 30
_FETCH_SECONDS = 10
# Anyone can send a token, so a failure is kept too. A changed key counts after this long.
_CACHE_SECONDS = 10
_LARGEST_DOCUMENT = 2**20
_ALGORITHMS = ["RS256", "RS384", "RS512", "PS256", "ES256", "ES384", "EdDSA"]

_fetching = defaultdict[str, anyio.Lock](anyio.Lock)
_fetched: dict[str, tuple[float, jwt.PyJWKSet | str]] = {}


async def verified_claims(token: str, issuers: Collection[str], audience: str) -> dict[str, Any]:
    """The claims of a token that one of `issuers` signed for this farm, and that is valid now."""
    try:
        stated = jwt.decode_complete(token, options={"verify_signature": False})
        issuer = str(stated["payload"].get("iss"))
        if issuer not in issuers:
            message = f"No trusted publisher has the issuer {issuer!r}. Ask an admin to add one."
            raise ApiError(403, "unknown_issuer", message)
        return jwt.decode(
            token,
            (await _keys_of(issuer))[stated["header"].get("kid")],
            _ALGORITHMS,
            {"require": ["exp", "iat"], "strict_aud": True},
            audience=audience,
            leeway=CLOCK_SKEW_SECONDS,
        )
    except jwt.InvalidAudienceError:
        code, cause = "wrong_audience", f"is for another audience. Get one for {audience}."
    except (jwt.ExpiredSignatureError, jwt.ImmatureSignatureError):
        code, cause = "wrong_time", "has expired or is not valid yet. Check the farm's clock."
    except (jwt.InvalidSignatureError, jwt.InvalidAlgorithmError, KeyError):
        code, cause = "wrong_signature", "is not signed with one of its issuer's keys."
    except (jwt.PyJWTError, UnicodeError) as error:
        code, cause = "bad_identity", f"is not an OIDC token ({error})."
    raise ApiError(403, code, f"The CI job's token {cause}")


async def _keys_of(issuer: str) -> jwt.PyJWKSet:
    async with _fetching[issuer]:
        if issuer not in _fetched or time.monotonic() - _fetched[issuer][0] > _CACHE_SECONDS:
            keys = await _fetch_keys(issuer)
            _fetched[issuer] = time.monotonic(), keys
    _, keys = _fetched[issuer]
    if isinstance(keys, str):
        message = f"Cannot get the keys of {issuer}: {keys}. Try again, or tell the operator."
        raise ApiError(502, "issuer_failed", message)
    return keys


async def _fetch_keys(issuer: str) -> jwt.PyJWKSet | str:
    """The issuer's keys, or what went wrong. No request goes to another host than its own."""
    with anyio.move_on_after(_FETCH_SECONDS):
        try:
            about = await _document(f"{issuer.rstrip('/')}/.well-known/openid-configuration")
            # The scheme and the host.
            if about["jwks_uri"].split("/")[:3] != issuer.split("/")[:3]:
                return "they are on another host"
            return jwt.PyJWKSet.from_dict(await _document(about["jwks_uri"]))
        except Exception as error:  # Whatever it sent, or failed to send.
            return repr(error)
    return f"it took more than {_FETCH_SECONDS} seconds"


async def _document(url: str) -> Any:
    body = b""
    async with httpx2.AsyncClient(timeout=None) as http, http.stream("GET", url) as response:
        async for chunk in response.raise_for_status().aiter_bytes():
            body += chunk
            if len(body) > _LARGEST_DOCUMENT:
                raise ValueError("the reply is too large")
    return json.loads(body)
