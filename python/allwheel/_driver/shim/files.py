"""Small operations on files. Importing pathlib or hashlib would cost more than the shim's work."""

import os
from _blake2 import blake2b


def read(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


def write(path: str, data: bytes = b"") -> None:
    with open(path, "wb") as file:
        file.write(data)


def digest(*texts: str) -> str:
    """A short hash, which can serve as a file's name."""
    return blake2b(os.fsencode("\0".join(texts)), digest_size=10).hexdigest()
