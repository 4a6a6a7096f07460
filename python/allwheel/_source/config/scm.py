"""Files that stand in for what setuptools-scm and hatch-vcs would read from .git."""

import os
import re
import shlex
import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from allwheel._errors import InputError
from allwheel._source.config.config_files import read_toml, subtable
from allwheel._source.config.setup_script import scm_keyword
from allwheel._text import text_of


def stand_in_files(project: Path, tracked: Callable[[Path], list[str]]) -> dict[str, bytes]:
    """PKG-INFO and MANIFEST.in, where the project needs them, by name.

    `tracked` lists the files that git has below a folder.
    """
    if (project / "PKG-INFO").exists():
        return {}
    try:
        pyproject = read_toml(project / "pyproject.toml")
        config = _scm_config(project, pyproject)
        name = subtable(pyproject, "project").get("name")
        build_system = subtable(pyproject, "build-system")
    except InputError:
        # Whoever reads the project reports the fault, if this is the one to build.
        return {}
    files = {}
    if config is not None and (version := _version(project, config, name)):
        name_line = f"Name: {name}\n" if name else ""
        files["PKG-INFO"] = f"Metadata-Version: 2.1\n{name_line}Version: {version}\n".encode()
    is_setuptools = str(build_system.get("build-backend", "setuptools")).startswith("setuptools")
    uses_scm = files or re.search("setuptools[-_]scm", str(build_system.get("requires")))
    # Its file finder makes every tracked file package data, which the wheel would silently lose.
    if is_setuptools and uses_scm and (paths := tracked(project)):
        lines = "".join(f"include {re.sub(r'[^A-Za-z0-9_./-]', '?', path)}\n" for path in paths)
        files["MANIFEST.in"] = (lines + text_of(project / "MANIFEST.in")).encode()
    return files


def is_sdist(project: Path) -> bool:
    """Whether it has a PKG-INFO, other than the one that `stand_in_files` gives a repository."""
    metadata = project / "PKG-INFO"
    with suppress(InputError):
        if re.fullmatch(r"Metadata-Version: 2\.1\n(Name: .+\n)?Version: .+\n", text_of(metadata)):
            return _scm_config(project, read_toml(project / "pyproject.toml")) is None
    return metadata.is_file()


def _scm_config(project: Path, pyproject: Mapping[str, Any]) -> dict[str, Any] | None:
    """The settings for setuptools-scm, wherever they are. None unless it gives the version."""
    if "version" in subtable(pyproject, "project"):
        return None
    hatch = subtable(pyproject, "tool", "hatch", "version")
    if hatch.get("source") == "vcs":
        pattern = {"tag_regex": hatch["tag-pattern"]} if "tag-pattern" in hatch else {}
        return {**subtable(hatch, "raw-options"), **pattern}
    tools, keyword = subtable(pyproject, "tool"), scm_keyword(project)
    requires = str(subtable(pyproject, "build-system").get("requires"))
    is_implied = re.search(r"setuptools[-_]scm\[simple", requires)
    if "setuptools_scm" not in tools and keyword is None and not is_implied:
        return None
    return {**subtable(tools, "setuptools_scm"), **(keyword or {})}


def _version(project: Path, config: Mapping[str, Any], name: str | None) -> str | None:
    """Asks setuptools-scm, with only the settings that run none of the project's code."""
    import setuptools_scm

    if os.environ.get("SETUPTOOLS_SCM_PRETEND_VERSION"):
        config = {}
    # Other keys can name a program to run, a module to import or a file to write.
    safe = {
        key: config[key]
        for key in ("tag_regex", "normalize", "search_parent_directories")
        if key in config
    }
    for key in config.keys() & {"version_scheme", "local_scheme"}:
        is_built_in = str(config[key]) in entry_points(group=f"setuptools_scm.{key}").names
        safe[key] = config[key] if is_built_in else _on_tags_only(key)
    try:
        if describe := _describe_command(config):
            safe["scm"] = {"git": {"describe_command": describe}}
        root = project / config.get("root", ".")
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            return setuptools_scm.get_version(
                root=root, fallback_root=project, dist_name=name, **safe
            )
    except LookupError:
        return None
    except (ValueError, TypeError, AttributeError, AssertionError, re.error) as error:
        raise InputError(
            f"Cannot get the version of {project.name} from git: {error}. Set"
            " SETUPTOOLS_SCM_PRETEND_VERSION, or give the archive that 'python -m build --sdist'"
            " makes."
        ) from None


def _describe_command(config: Mapping[str, Any]) -> list[str]:
    git = config.get("scm", {}).get("git", {})
    command = git.get("describe_command") or config.get("git_describe_command") or []
    words = shlex.split(command) if isinstance(command, str) else list(command)
    if words and words[:2] != ["git", "describe"]:
        raise ValueError(
            "its describe command is not 'git describe',"
            " and a project's code runs only in its build"
        )
    return words


def _on_tags_only(key: str) -> Callable[[Any], str]:
    """Stands in for a scheme that is the project's own code. On a clean tag, schemes agree."""

    def scheme(version: Any) -> str:
        if not version.exact:
            raise ValueError(
                f"its {key} is its own code or a plugin, and this is not a clean, tagged commit"
            )
        return str(version.tag) if key == "version_scheme" else ""

    return scheme
