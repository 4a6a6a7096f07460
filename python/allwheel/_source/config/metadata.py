"""A project's name, version and Pythons, where its files state them."""

import configparser
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from packaging.metadata import parse_email
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import InvalidName, canonicalize_name
from packaging.version import InvalidVersion, Version

from allwheel._errors import InputError
from allwheel._source.config.config_files import subtable
from allwheel._text import text_of


def static_metadata(package: Path, pyproject: Mapping[str, Any]) -> dict[str, str]:
    """`name`, `version` and `requires_python`, from the first file that states each."""
    setup_cfg = configparser.RawConfigParser(strict=False)
    try:
        setup_cfg.read_string(text_of(package / "setup.cfg"))
    except configparser.Error as error:
        raise InputError(f"setup.cfg cannot be read: {error}. Correct it and try again.") from None
    declared = subtable(pyproject, "project")
    packed, _ = parse_email(text_of(package / "PKG-INFO"))
    choices = {
        "name": (
            declared.get("name"),
            packed.get("name"),
            setup_cfg.get("metadata", "name", fallback=None),
        ),
        "version": (declared.get("version"), packed.get("version")),
        "requires_python": (
            declared.get("requires-python"),
            packed.get("requires_python"),
            setup_cfg.get("options", "python_requires", fallback=None),
        ),
    }
    return {key: str(next(filter(None, values))) for key, values in choices.items() if any(values)}


def agreed(key: str, found: str | None, given: str | None) -> str | None:
    """The normalised name or version, on which the project and the option must agree."""
    try:
        values = [
            canonicalize_name(value, validate=True) if key == "name" else Version(value)
            for value in (found, given)
            if value
        ]
    except (InvalidName, InvalidVersion) as error:
        raise InputError(
            f"The project's {key} is not valid ({error}). Correct it and try again."
        ) from None
    if len(set(values)) > 1:
        raise InputError(
            f"Option {key!r} is {given!r}, but the project says {found!r}."
            " Correct or drop the option."
        )
    return str(values[0]) if values else None


def valid_specifier(text: str | None) -> str | None:
    try:
        return str(SpecifierSet(text)) if text else None
    except InvalidSpecifier:
        raise InputError(
            f"The project's requires-python, {text!r}, is not valid. Write it like '>=3.9'."
        ) from None
