"""Takes the few keys that we allow from a project's cibuildwheel configuration.

Many of the others run commands or read files outside the container, so cibuildwheel itself never sees them.
"""

import os
import re
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fnmatch import fnmatch
from typing import Any

import bracex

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
OTHER_PLATFORMS = {"macos", "windows", "android", "ios", "pyodide"}
_REPAIR = "repair-wheel-command"
_ORIGIN = "the cibuildwheel configuration"


@dataclass(frozen=True)
class Inherited:
    options: dict[str, Any]
    """As `check_given` makes them."""
    image: str
    ignored_keys: tuple[str, ...]


def read_config(config: object, target: Target) -> Inherited:
    image = ""
    options: dict[str, Any] = {}
    ignored: set[str] = set()
    for table in _tables_for(_table(config), target.identifier):
        taken = check_given(
            {key: _listed(key, table[key]) for key in ALLOWED_KEYS if key in table}, _ORIGIN
        )
        if _REPAIR in table:
            taken |= check_given({"exclude-libraries": _excluded_by(table[_REPAIR])}, _ORIGIN)
        rules = _inherit_rules(table.get("inherit", {}))
        for key, value in taken.items():
            options[key] = _inherit(
                key,
                options.get(key),
                value,
                rules.get(_REPAIR if key == "exclude-libraries" else key),
            )
        if target.image_key in table:
            image = check_given({"image": table[target.image_key]}, _ORIGIN)["image"]
        ignored |= table.keys() - {*ALLOWED_KEYS, *_STRUCTURE, *OTHER_PLATFORMS}
    return Inherited(options, image, tuple(sorted(ignored)))


def ignored_variables() -> dict[str, str]:
    """Each with its reason."""
    names = sorted(name for name in os.environ if name.startswith("CIBW_"))
    return dict.fromkeys(
        names, "cibuildwheel's variables are not read; move them into its file or into flags"
    )


def _table(value: object) -> Mapping[str, Any]:
    if not isinstance(value, dict):
        raise InputError(
            f"Expected a table in {_ORIGIN}, not {value!r}. Check that cibuildwheel accepts the"
            " file."
        )
    return value


def _tables_for(config: Mapping[str, Any], wheel: str) -> Iterator[Mapping[str, Any]]:
    yield config
    yield _table(config.get("linux", {}))
    overrides = config.get("overrides", [])
    for override in map(_table, overrides if isinstance(overrides, list) else [overrides]):
        select = override.get("select", "")
        patterns = " ".join(map(str, select)) if isinstance(select, list) else str(select)
        try:
            expanded = [pattern for word in patterns.split() for pattern in bracex.expand(word)]
        except bracex.ExpansionLimitException:
            raise InputError(
                f"The selector {patterns!r} in {_ORIGIN} has too many cases. Use wildcards."
            ) from None
        if any(fnmatch(wheel, pattern) for pattern in expanded):
            yield override


def _listed(key: str, value: object) -> object:
    """cibuildwheel also takes a list as one string."""
    if SPECS[key].shape != "list" or not isinstance(value, str):
        return value
    return split_words(value.replace(",", " ") if key == "test-extras" else value)


def _excluded_by(repair_command: object) -> list[str]:
    """The values of auditwheel's --exclude. The command may be any shell script, so only those words are read."""
    script = (
        " ".join(map(str, repair_command))
        if isinstance(repair_command, list)
        else str(repair_command)
    )
    return re.findall(r"""(?<!\S)--exclude(?:=|(?:\s|\\\n)+)["']?([^\s"';&|)]+)""", script)


def _inherit_rules(inherit: object) -> Mapping[str, Any]:
    if not isinstance(inherit, str):
        return _table(inherit)
    pairs = (rule.partition(":") for rule in inherit.split(";"))
    return {key.strip(): rule.strip() or "append" for key, _, rule in pairs}


def appended(key: str, earlier: Any, later: Any) -> Any:
    """Both values of an option. Where they set the same variable or setting, the later wins."""
    return _inherit(key, earlier, later, "append")


def _inherit(key: str, earlier: Any, later: Any, rule: object) -> Any:
    if not earlier or rule not in ("append", "prepend"):
        return later
    parts = [earlier, later] if rule == "append" else [later, earlier]
    if SPECS[key].shape == "list":
        return parts[0] + parts[1]
    if SPECS[key].shape == "settings":
        parts[0] = _without_keys_of(parts[1], parts[0])
    return (" && " if SPECS[key].shape == "command" else " ").join(filter(None, parts))


def _without_keys_of(winner: str, settings: str) -> str:
    keys, words = {word.partition("=")[0] for word in split_words(winner)}, split_words(settings)
    kept = [word for word in words if word.partition("=")[0] not in keys]
    # Untouched text keeps its quoting, and so the upload keeps its fingerprint.
    return settings if kept == words else shlex.join(kept)
