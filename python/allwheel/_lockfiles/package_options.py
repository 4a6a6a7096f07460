"""Options for single packages of a requirements file: a TOML file with a table for each."""

import difflib
import tomllib
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from allwheel._errors import InputError
from allwheel._lockfiles.entries import read_text
from allwheel._model.options import check_given


@dataclass(frozen=True)
class PackageOptions:
    given: dict[str, Any] = field(default_factory=dict)
    skip: bool = False


def read_package_options(path: Path, listed: Collection[str]) -> dict[str, PackageOptions]:
    try:
        tables = tomllib.loads(read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}. Correct it and try again.") from None
    options = {}
    for written, table in tables.items():
        name: str = canonicalize_name(written)
        if not isinstance(table, dict):
            raise InputError(
                f"In {path}, {written!r} is outside any table. Put it below a package's, as in"
                " [hnswlib]."
            )
        if name not in listed:
            nearest = difflib.get_close_matches(name, listed, n=1)
            advice = (
                f"Did you mean [{nearest[0]}]?"
                if nearest
                else "Remove the table, or write dots in it as dashes."
            )
            raise InputError(
                f"{path} has options for {written!r}, which is not among the requirements. {advice}"
            )
        if name in options:
            raise InputError(f"{path} has two tables for {name}. Join them.")
        skip = table.pop("skip", False)
        if not isinstance(skip, bool):
            raise InputError(
                f"Option 'skip' in [{written}] of {path}: expected true or false, not {skip!r}."
            )
        given = check_given(table, f"[{written}] of {path}")
        if given.get("workload"):
            given["workload"] = str(path.parent / given["workload"])
        options[name] = PackageOptions(given, skip)
    return options
