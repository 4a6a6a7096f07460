"""Recipes: the options that a project needs and does not state, in a TOML file of its name."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any, Literal

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import InvalidName, canonicalize_name

from allwheel._errors import InputError
from allwheel._model.options import AppliedRecipe, Options, check_given
from allwheel._source.config.cibuildwheel_config import merged
from allwheel._source.config.config_files import read_toml

OURS = Path(__file__).with_name("recipe_files")

_OWN_KEYS = ("reason", "versions")
# These choose the recipe, or belong to one run.
_NOT_FOR_RECIPES = ("name", "version", "package-dir", "recipe", "rebuild")
# A build by name always gives must-contain, and a user's acceptances must not undo a recipe's.
ADDING_UP = ("environment", "config-settings", "must-contain", "accept-loss", "accept")

Origin = Literal["allwheel", "operator"]


@dataclass(frozen=True)
class Recipe:
    """What a recipe's file says for one version."""

    file: str
    origin: Origin
    reason: str
    options: Mapping[str, Any]

    def between(self, below: Mapping[str, Any], above: Mapping[str, Any]) -> dict[str, Any]:
        """The options of all three layers. `above` replaces `below`, as it does with no recipe."""
        lower = {key: value for key, value in below.items() if key not in above}
        return _on_top(_on_top(lower, self.options), above)

    def as_applied(self, above: Mapping[str, Any]) -> AppliedRecipe:
        """What the report says of the recipe, given the options above it."""
        digest = hashlib.sha256(json.dumps(self.options, sort_keys=True).encode()).hexdigest()
        replaced = [
            key
            for key, value in self.options.items()
            if key not in ADDING_UP and above.get(key, value) != value
        ]
        accepts = Options.from_json(self.options).accepted
        return AppliedRecipe(self.file, self.origin, self.reason, digest, replaced, accepts)


@dataclass(frozen=True)
class _Table:
    """A recipe's own table, or one of its overrides."""

    versions: SpecifierSet
    reason: str
    options: dict[str, Any]

    def covers(self, version: str | None) -> bool:
        return not version or self.versions.contains(version, prereleases=True)


def find_recipe(
    name: str, version: str | None, operators: Path | None, *, from_index: bool
) -> Recipe | None:
    """The project's recipe. The operator's replaces ours whole, for the versions that it covers.

    Ours hold only for a release `from_index`, since another project may have the same name.
    """
    folders: dict[Origin, Path | None] = {
        "operator": operators,
        "allwheel": OURS if from_index else None,
    }
    for origin, folder in folders.items():
        if not folder or not (path := _files_in(folder).get(name)):
            continue
        first, *overrides = _read(path)
        if not version and any(table.versions for table in (first, *overrides)):
            raise InputError(
                f"The recipe {path.name} depends on the version, which only a build of this source"
                " would tell. Give the option version, or turn the option recipe off."
            )
        if first.covers(version):
            tables = [table for table in (first, *overrides) if table.covers(version)]
            reason = " ".join(table.reason for table in tables if table.reason)
            options = reduce(_on_top, (table.options for table in tables))
            return Recipe(path.name, origin, reason, options)
    return None


def check_recipes(folder: Path) -> None:
    """Raises InputError for the first fault in the operator's folder."""
    for path in _files_in(folder).values():
        _read(path)


def _on_top(lower: Mapping[str, Any], upper: Mapping[str, Any]) -> dict[str, Any]:
    """`upper` replaces `lower`, except in the options that add up."""
    added = {
        key: merged(key, lower[key], upper[key])
        for key in ADDING_UP
        if key in lower and key in upper
    }
    return {**lower, **upper, **added}


def _files_in(folder: Path) -> dict[str, Path]:
    """The recipes' files, by the project's normalised name."""
    try:
        paths = sorted(
            path
            for path in folder.iterdir()
            if path.suffix.lower() == ".toml" and path.name[0] != "."
        )
    except OSError as error:
        raise InputError(
            f"Cannot list the recipes: {error.strerror}. Check ALLWHEEL_RECIPES."
        ) from None
    files: dict[str, Path] = {}
    for path in paths:
        try:
            name = canonicalize_name(path.stem, validate=True)
        except InvalidName:
            raise InputError(
                f"The recipe {path.name!r} is not named after a project. Rename or remove it."
            ) from None
        if files.setdefault(name, path) != path:
            raise InputError(
                f"The recipes {files[name].name} and {path.name} are for the same project."
                " Join them."
            )
    return files


def _read(path: Path) -> list[_Table]:
    """The file's own table, then its overrides."""
    place = f"the recipe {path.name}"
    try:
        first = read_toml(path)
    except OSError as error:
        raise InputError(f"Cannot read {place}: {error.strerror}. Check its permissions.") from None
    except InputError as error:
        raise InputError(f"The recipe {error}") from None
    overrides = first.pop("overrides", [])
    if not isinstance(overrides, list) or not all(map(_is_override, overrides)):
        raise InputError(
            f"In {place}, write each override as an [[overrides]] table with its versions."
        )
    tables = [_checked(table, place) for table in (first, *overrides)]
    if not tables[0].reason:
        raise InputError(
            f"There is no reason in {place}."
            ' Start it with a line such as: reason = "It needs libfoo."'
        )
    return tables


def _is_override(value: object) -> bool:
    return isinstance(value, dict) and "versions" in value


def _checked(table: dict[str, Any], place: str) -> _Table:
    reason, versions = (table.pop(key, "") for key in _OWN_KEYS)
    if not isinstance(reason, str) or not isinstance(versions, str):
        raise InputError(f"In {place}, reason and versions must be strings. Put them in quotes.")
    if refused := next((key for key in _NOT_FOR_RECIPES if key in table), None):
        advice = "Did you mean 'versions'?" if refused == "version" else "Remove it."
        raise InputError(f"Option {refused!r} cannot be set in {place}. {advice}")
    # A line below the heading [environment] is a variable, whatever the writer meant.
    inner = {key for value in table.values() if isinstance(value, dict) for key in value}
    if stray := next((key for key in _OWN_KEYS if key in inner), None):
        raise InputError(
            f"In {place}, {stray} is inside an option's table. Move it above that table's heading."
        )
    try:
        return _Table(SpecifierSet(versions), " ".join(reason.split()), check_given(table, place))
    except InvalidSpecifier:
        raise InputError(
            f"In {place}, versions is {versions!r}. Write a range such as '>=2,<3'."
        ) from None
