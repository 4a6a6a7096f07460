"""Signs and checks statements in DSSE envelopes. Keys are PEM text.

The libraries take long to import, so import this module only when it is needed.
"""

import json
import re
from typing import Any

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.serialization import load_pem_private_key, load_pem_public_key
from securesystemslib.dsse import Envelope
from securesystemslib.exceptions import VerificationError
from securesystemslib.signer import CryptoSigner, Key, SSlibKey

from allwheel._errors import AllwheelError, InputError

_PAYLOAD_TYPE = "application/vnd.in-toto+json"


def new_key() -> tuple[str, str]:
    """A private key and its public one. They are ECDSA P-256, as cosign's own are."""
    signer = CryptoSigner.generate_ecdsa()
    return signer.private_bytes.decode(), signer.public_key.keyval["public"]


def sign(statement: dict[str, Any], private_key: str) -> bytes:
    """The envelope, as one line of JSON."""
    envelope = Envelope(json.dumps(statement).encode(), _PAYLOAD_TYPE, {})
    envelope.sign(CryptoSigner(load_pem_private_key(private_key.encode(), None)))
    return f"{json.dumps(envelope.to_dict())}\n".encode()


def signed_statement(text: bytes, public_keys: bytes) -> dict[str, Any]:
    """The statement in an envelope, if one of the keys signed it."""
    blocks = re.findall(rb"-----BEGIN PUBLIC KEY-----[^-]+-----END PUBLIC KEY-----", public_keys)
    try:
        keys: list[Key] = [SSlibKey.from_crypto(load_pem_public_key(each)) for each in blocks]
    except (ValueError, UnsupportedAlgorithm):
        keys = []
    if not keys:
        raise InputError("That is no farm's public key. Save what 'allwheel key' prints.")
    try:
        envelope = Envelope.from_dict(json.loads(text))
        envelope.verify(keys, threshold=1)
        return dict(json.loads(envelope.payload))
    except (VerificationError, ValueError, KeyError, TypeError, AttributeError):
        raise AllwheelError(
            "The statement is damaged, or none of the keys signed it. If the farm's key was"
            " replaced, save 'allwheel key' again. Otherwise do not trust the wheel."
        ) from None
