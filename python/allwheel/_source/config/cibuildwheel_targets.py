"""The wheels that cibuildwheel would make of a project, to say which of them a build leaves to it."""

import re
from collections.abc import Collection, Mapping
from typing import Any

import bracex
from cibuildwheel.selector import BuildSelector, EnableGroup
from cibuildwheel.util.resources import read_python_configs
from packaging.specifiers import SpecifierSet

from allwheel._model.target import Target
from allwheel._source.config.cibuildwheel_config import OTHER_PLATFORMS

_OWN_ARCH = {"auto", "auto64", "native"}


def targets_not_built(
    config: object, requires_python: str | None, built: Collection[Target]
) -> list[str]:
    """Linux identifiers, then the other platforms that have a table. Empty without a configuration."""
    if not config or not isinstance(config, dict):
        return []
    linux = {**config, **config.get("linux", {})}
    archs = set(re.split(r"[\s,]+", _text(linux, "archs") or "auto"))
    archs |= {target.arch for target in built} if archs & _OWN_ARCH else set()
    groups = _text(linux, "enable").split()
    selects = BuildSelector(
        build_config=_text(linux, "build") or "*",
        skip_config=_text(linux, "skip"),
        requires_python=SpecifierSet(requires_python or ""),
        enable=frozenset(group for group in EnableGroup if group in groups or "all" in groups),
    )
    endings = ("",) if "all" in archs else tuple(f"linux_{arch}" for arch in archs)
    done = {target.identifier for target in built}
    identifiers = [each["identifier"] for each in read_python_configs("linux")]
    try:
        left = [
            each
            for each in identifiers
            if each.endswith(endings) and each not in done and selects(each)
        ]
    except bracex.ExpansionLimitException:
        # cibuildwheel refuses such a selector, and so builds nothing.
        return []
    return left + sorted(OTHER_PLATFORMS & config.keys())


def _text(table: Mapping[str, Any], key: str) -> str:
    value = table.get(key, "")
    return " ".join(map(str, value)) if isinstance(value, list) else str(value)
