"""Reads a project's cibuildwheel configuration: the few keys that we allow, and its targets.

Many other keys run commands or read files outside the container, so cibuildwheel never sees the
file. Its own `OptionsReader` does not serve here: it refuses a whole file for one key that it has
since retired, and the file of a published release cannot be corrected.
"""

import os
import re
import shlex
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import bracex
from cibuildwheel.selector import BuildSelector, EnableGroup, selector_matches
from cibuildwheel.util.resources import read_python_configs
from packaging.specifiers import SpecifierSet

from allwheel._errors import InputError
from allwheel._model.options import SPECS, check_given, split_words
from allwheel._model.target import Target

ALLOWED_KEYS = (
    "before-all",
    "before-build",
    "before-test",
    "environment",
    "config-settings",
    "test-command",
    "test-requires",
    "test-extras",
    "test-groups",
    "test-sources",
)
_STRUCTURE = {"linux", "overrides", "select", "inherit"}
_OWN_ARCH = {"auto", "auto64", "native"}
_OTHER_PLATFORMS = {"macos", "windows", "android", "ios", "pyodide"}
_REPAIR = "repair-wheel-command"
_ORIGIN = "the cibuildwheel configuration"


@dataclass(frozen=True)
class Inherited:
    """What the configuration says for one target."""

    options: dict[str, Any]
    """As `check_given` makes them."""
    image: str
    ignored_keys: tuple[str, ...]


def read_config(config: Mapping[str, Any], target: Target) -> Inherited:
    image = ""
    options: dict[str, Any] = {}
    ignored: set[str] = set()
    for table in _tables_for(config, target.identifier):
        taken = check_given(
            {key: _listed(key, table[key]) for key in ALLOWED_KEYS if key in table}, _ORIGIN
        )
        if _REPAIR in table:
            taken |= check_given({"exclude-libraries": _excluded_by(table[_REPAIR])}, _ORIGIN)
        rules = _inherit_rules(table.get("inherit", {}))
        for key, value in taken.items():
            rule = rules.get(_REPAIR if key == "exclude-libraries" else key)
            options[key] = merged(key, options.get(key), value, rule)
        if target.image_key in table:
            image = check_given({"image": table[target.image_key]}, _ORIGIN)["image"]
        ignored |= table.keys() - {*ALLOWED_KEYS, *_STRUCTURE, *_OTHER_PLATFORMS}
    return Inherited(options, image, tuple(sorted(ignored)))


def targets_not_built(
    config: Mapping[str, Any], requires_python: str | None, built: Collection[Target]
) -> list[str]:
    """What else cibuildwheel would build: Linux identifiers, then other platforms with a table."""
    if not config:
        return []
    linux = {**config, **config.get("linux", {})}
    archs = set(re.split(r"[\s,]+", _text(linux.get("archs") or "auto")))
    if archs & _OWN_ARCH:
        archs |= {target.arch for target in built}
    groups = _text(linux.get("enable", "")).split()
    selects = BuildSelector(
        build_config=_text(linux.get("build") or "*"),
        skip_config=_text(linux.get("skip", "")),
        requires_python=SpecifierSet(requires_python or ""),
        enable=frozenset(group for group in EnableGroup if group in groups or "all" in groups),
    )
    endings = "" if "all" in archs else tuple(f"linux_{arch}" for arch in archs)
    done = {target.identifier for target in built}
    identifiers = (each["identifier"] for each in read_python_configs("linux"))
    left = (each for each in identifiers if each.endswith(endings) and each not in done)
    try:
        return [*filter(selects, left), *sorted(_OTHER_PLATFORMS & config.keys())]
    except bracex.ExpansionLimitException:
        # cibuildwheel refuses such a selector, and so builds nothing.
        return []


def ignored_variables() -> dict[str, str]:
    """The CIBW_* variables that are set here, each with the reason why it is ignored."""
    names = sorted(name for name in os.environ if name.startswith("CIBW_"))
    return dict.fromkeys(
        names, "cibuildwheel's variables are not read; move them into its file or into flags"
    )


def _text(value: object) -> str:
    """A setting that is a string or a list of words, as a string."""
    return " ".join(map(str, value)) if isinstance(value, list) else str(value)


def _table(value: object) -> Mapping[str, Any]:
    if not isinstance(value, dict):
        raise InputError(
            f"Expected a table in {_ORIGIN}, not {value!r}."
            " Check that cibuildwheel accepts the file."
        )
    return value


def _tables_for(config: Mapping[str, Any], wheel: str) -> Iterator[Mapping[str, Any]]:
    """The tables that hold for a build identifier, the weakest first."""
    yield config
    yield _table(config.get("linux", {}))
    overrides = config.get("overrides", [])
    for override in map(_table, overrides if isinstance(overrides, list) else [overrides]):
        patterns = _text(override.get("select", ""))
        try:
            if selector_matches(patterns, wheel):
                yield override
        except bracex.ExpansionLimitException:
            raise InputError(
                f"The selector {patterns!r} in {_ORIGIN} has too many cases. Use wildcards."
            ) from None


def _listed(key: str, value: object) -> object:
    """The value as our options take it. cibuildwheel also takes a list as one string."""
    if SPECS[key].shape != "list" or not isinstance(value, str):
        return value
    return split_words(value.replace(",", " ") if key == "test-extras" else value)


def _excluded_by(repair_command: object) -> list[str]:
    """The values of auditwheel's --exclude. Nothing else in this shell script is read."""
    script = _text(repair_command)
    return re.findall(r"""(?<!\S)--exclude(?:=|(?:\s|\\\n)+)["']?([^\s"';&|)]+)""", script)


def _inherit_rules(inherit: object) -> Mapping[str, Any]:
    if not isinstance(inherit, str):
        return _table(inherit)
    pairs = (rule.partition(":") for rule in inherit.split(";"))
    return {key.strip(): rule.strip() or "append" for key, _, rule in pairs}


def merged(key: str, earlier: Any, later: Any, rule: object = "append") -> Any:
    """Two values of an option, joined by one of cibuildwheel's rules of inheritance."""
    if not earlier or rule not in ("append", "prepend"):
        return later
    first, last = (earlier, later) if rule == "append" else (later, earlier)
    shape = SPECS[key].shape
    if shape == "list":
        return first + last
    if shape == "settings":
        first = _without_keys_of(last, first)
    return (" && " if shape == "command" else " ").join(filter(None, (first, last)))


def _without_keys_of(winner: str, settings: str) -> str:
    keys, words = {word.partition("=")[0] for word in split_words(winner)}, split_words(settings)
    kept = [word for word in words if word.partition("=")[0] not in keys]
    # Untouched text keeps its quoting, and so the upload keeps its fingerprint.
    return settings if kept == words else shlex.join(kept)
