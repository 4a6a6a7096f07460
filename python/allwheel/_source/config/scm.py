"""What setuptools-scm and hatch-vcs would read from .git, as files that stand in for it. No project's code runs."""

import ast
import os
import re
import shlex
import tomllib
import warnings
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from allwheel._errors import InputError
from allwheel._source.config.config_files import read_text, read_toml

_WAY_OUT = (
    "Set SETUPTOOLS_SCM_PRETEND_VERSION, or give the archive that 'python -m build --sdist' makes."
)


def stand_in_files(project: Path, tracked: Callable[[Path], Iterable[str]]) -> dict[str, bytes]:
    """By name. `tracked` lists the files that git has below a folder."""
    if (project / "PKG-INFO").exists():
        return {}
    try:
        pyproject = tomllib.loads(_read(project / "pyproject.toml").decode("utf-8-sig"))
        config = _config(project, pyproject)
        name = pyproject.get("project", {}).get("name")
        backend = str(pyproject.get("build-system", {}).get("build-backend", "setuptools"))
        requires = str(pyproject.get("build-system", {}).get("requires"))
    except (ValueError, AttributeError, TypeError, RecursionError):
        # Whoever reads the project reports the fault, if this is the one to build.
        return {}
    files = {}
    if config is not None and (version := _version(project, config, name)):
        fields = {"Metadata-Version": "2.1", "Name": name, "Version": version}
        files["PKG-INFO"] = "".join(
            f"{key}: {value}\n" for key, value in fields.items() if value
        ).encode()
    if backend.startswith("setuptools") and (files or re.search("setuptools[-_]scm", requires)):
        # Its file finder makes every tracked file package data, which the wheel would lose without a word.
        lines = "".join(
            f"include {re.sub(r'[^A-Za-z0-9_./-]', '?', path)}\n" for path in tracked(project)
        )
        if lines:
            files["MANIFEST.in"] = lines.encode() + _read(project / "MANIFEST.in")
    return files


def is_sdist(project: Path) -> bool:
    """It has a PKG-INFO, other than the one that `stand_in_files` gives a repository."""
    metadata = project / "PKG-INFO"
    with suppress(InputError, ValueError, AttributeError, TypeError, RecursionError):
        if re.fullmatch(r"Metadata-Version: 2\.1\n(Name: .+\n)?Version: .+\n", read_text(metadata)):
            return _config(project, read_toml(project / "pyproject.toml")) is None
    return metadata.is_file()


def _read(path: Path) -> bytes:
    return path.read_bytes() if path.is_file() else b""


def _config(project: Path, pyproject: Mapping[str, Any]) -> dict[str, Any] | None:
    """None unless the version comes from git."""
    tools, declared = pyproject.get("tool", {}), pyproject.get("project", {})
    if "version" in declared:
        return None
    hatch = tools.get("hatch", {}).get("version", {})
    if hatch.get("source") == "vcs":
        pattern = {"tag_regex": hatch["tag-pattern"]} if "tag-pattern" in hatch else {}
        return {**hatch.get("raw-options", {}), **pattern}
    table, keyword = tools.get("setuptools_scm"), _setup_keyword(project)
    is_implied = re.search(
        r"setuptools[-_]scm\[simple", str(pyproject.get("build-system", {}).get("requires"))
    )
    if table is None and keyword is None and not is_implied:
        return None
    return {**(table or {}), **(keyword or {})}


def _setup_keyword(project: Path) -> dict[str, Any] | None:
    """setup()'s use_scm_version. A value that only running it would tell becomes None."""
    with suppress(SyntaxError), warnings.catch_warnings(action="ignore"):
        for node in ast.walk(ast.parse(_read(project / "setup.py"))):
            if not isinstance(node, ast.keyword) or node.arg != "use_scm_version":
                continue
            if isinstance(node.value, ast.Dict):
                pairs = zip(node.value.keys, node.value.values, strict=True)
                return {_literal(key): _literal(value) for key, value in pairs}
            if isinstance(node.value, ast.Constant):
                return {} if node.value.value else None
            return {"version_scheme": None}
    return None


def _literal(node: ast.expr | None) -> Any:
    with suppress(ValueError):
        return ast.literal_eval(node or "")
    return None


def _version(project: Path, config: Mapping[str, Any], name: str | None) -> str | None:
    import setuptools_scm

    if os.environ.get("SETUPTOOLS_SCM_PRETEND_VERSION"):
        config = {}
    # Other keys can name a program to run, a module to import or a file to write.
    safe = {
        key: config[key]
        for key in ("tag_regex", "normalize", "search_parent_directories")
        if key in config
    }
    for key in ("version_scheme", "local_scheme"):
        if key in config:
            known = entry_points(group=f"setuptools_scm.{key}").names
            safe[key] = (
                config[key]
                if isinstance(config[key], str) and config[key] in known
                else _on_tags_only(key)
            )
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
            f"Cannot get the version of {project.name} from git: {error}. {_WAY_OUT}"
        ) from None


def _describe_command(config: Mapping[str, Any]) -> list[str]:
    command = (
        config.get("scm", {}).get("git", {}).get("describe_command")
        or config.get("git_describe_command")
        or []
    )
    words = shlex.split(command) if isinstance(command, str) else list(command)
    if words and words[:2] != ["git", "describe"]:
        raise ValueError(
            "its describe command is not 'git describe', and a project's code runs only in its"
            " build"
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
