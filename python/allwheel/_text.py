"""Reads users' text files, as people save them and up to a limit."""

import json
import re
from contextlib import suppress
from pathlib import Path

from allwheel._errors import InputError, TooLargeError

_LIMIT = 4 * 2**20


def read_text(path: Path, limit: int = _LIMIT, *, exact: bool = False) -> str:
    """The whole of a UTF-8 file, without its byte order mark and with its own line ends.

    Stray bytes, as in a Latin-1 comment, are replaced. UTF-16 is refused, as it is by compilers
    and build backends. `exact` is for text that we write back, such as a requirements file: stray
    bytes are refused, and UTF-16 is read, as it is by pip.
    """
    with path.open("rb") as file:
        data = file.read(limit + 1)
    if len(data) > limit:
        raise TooLargeError(f"{path.name} is larger than {limit // 2**20} MB. Split it.")
    text = data.decode(json.detect_encoding(data) if exact else "utf-8-sig", errors="replace")
    if exact and re.search("[\0\ufffd]", text):
        raise InputError(f"{path} is not text in UTF-8 or UTF-16. Save it as UTF-8.")
    if "\0" in text[:100]:
        raise InputError(
            f"{path.name} is in UTF-16, as PowerShell's '>' writes, or is not text."
            " Save it as UTF-8."
        )
    return text


def text_of(path: Path) -> str:
    """The start of a file, to search in. Never fails: it is empty if there is no file to read."""
    with suppress(OSError):
        if path.is_file():
            with path.open(encoding="utf-8-sig", errors="replace") as file:
                return file.read(_LIMIT)
    return ""
