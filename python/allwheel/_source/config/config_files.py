"""Reads configuration files, as people save them and up to a limit."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from allwheel._errors import InputError, TooLargeError

_LARGEST_CONFIG = 4 * 2**20


def read_text(path: Path) -> str:
    if not path.is_file():
        return ""
    if path.stat().st_size > _LARGEST_CONFIG:
        raise TooLargeError(
            f"{path.name} is larger than {_LARGEST_CONFIG // 2**20} MB. Move its bulk to another"
            " file."
        )
    return path.read_text(encoding="utf-8-sig", errors="replace")


def read_toml(path: Path) -> dict[str, Any]:
    text = read_text(path)
    if "\0" in text:
        raise InputError(
            f"{path.name} is in UTF-16, as PowerShell's '>' writes, or is not text. Save it as"
            " UTF-8."
        )
    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(
            f"{path.name} is not valid TOML in UTF-8: {error}. Correct it and try again."
        ) from None


def subtable(table: Mapping[str, Any], *keys: str) -> Mapping[str, Any]:
    for key in keys:
        table = table.get(key, {})
        if not isinstance(table, dict):
            raise InputError(
                f"In pyproject.toml, {'.'.join(keys)} must be a table. Write it as"
                f" [{'.'.join(keys)}]."
            )
    return table
