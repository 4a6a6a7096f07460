"""Reads TOML configuration, and says which package a `[tool.allwheel]` table is for."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from allwheel._errors import InputError
from allwheel._text import read_text


def read_toml(path: Path) -> dict[str, Any]:
    """The file's table, which is empty if there is no such file."""
    try:
        return tomllib.loads(read_text(path)) if path.is_file() else {}
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(
            f"{path.name} is not valid TOML in UTF-8: {error}. Correct it and try again."
        ) from None


def subtable(table: Mapping[str, Any], *keys: str) -> Mapping[str, Any]:
    """The table that `keys` lead to, which is empty if there is none."""
    for key in keys:
        table = table.get(key, {})
        if not isinstance(table, dict):
            name = ".".join(keys)
            raise InputError(f"In pyproject.toml, {name} must be a table. Write it as [{name}].")
    return table


def root_table_is_for(package: Path, root: Path, at_root: Mapping[str, Any]) -> bool:
    """Whether `[tool.allwheel]` in the root's pyproject.toml, `at_root`, holds for `package`.

    It holds for the package that it names. If it names none, it holds for the root's own package,
    or for any package if the root has none.
    """
    named = subtable(at_root, "tool", "allwheel").get("package-dir")
    if named is not None:
        return root / str(named) == package
    return not (at_root.keys() & {"project", "build-system"} or (root / "setup.py").exists())
