"""What a project's configuration of pytest, unittest and tox says about running its tests.

These files belong to other tools, and no user asked us to follow them: what cannot be read counts as absent.
"""

import configparser
import re
import shlex
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any

from allwheel._source.build_files import text_of

# In pytest's order of precedence.
_PYTEST_TABLES = (
    *((name, ("pytest",)) for name in ("pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini")),
    ("pyproject.toml", ("tool", "pytest", "ini_options")),
    ("pyproject.toml", ("tool", "pytest")),
    ("tox.ini", ("pytest",)),
    ("setup.cfg", ("tool:pytest",)),
)
_TOX_TABLES = (
    ("tox.ini", ("testenv",)),
    ("setup.cfg", ("testenv",)),
    ("pyproject.toml", ("tool", "tox", "env_run_base")),
    ("tox.toml", ("env_run_base",)),
)
# What chooses and loads tests. The other options report, measure or run in parallel, often through a plugin.
_KEPT_OPTIONS = (
    "-m",
    "-k",
    "-p",
    "--ignore",
    "--ignore-glob",
    "--deselect",
    "--import-mode",
    "--asyncio-mode",
)
_BUILT_IN_PLUGINS = ("pytester",)


@dataclass(frozen=True)
class Conventions:
    file: str = ""
    """pytest's own configuration."""
    places: list[str] = field(default_factory=list)
    """Paths, patterns or dotted names. Some may name no tests."""
    file_patterns: list[str] = field(default_factory=list)
    arguments: list[str] = field(default_factory=list)
    """For pytest, to run the tests in one process and to their end."""
    folder: str = "."
    """Where tox runs them."""
    variables: dict[str, str] = field(default_factory=dict)
    """Those that tox sets to a plain value."""
    requirement_lines: list[str] = field(default_factory=list)
    """As in a requirements file."""
    extras: list[str] = field(default_factory=list)
    groups: list[str] = field(default_factory=list)


def read_table(path: Path, *keys: str) -> Mapping[str, Any]:
    table: Any = {}
    with suppress(tomllib.TOMLDecodeError, configparser.Error, RecursionError):
        if path.suffix == ".toml":
            table = tomllib.loads(text_of(path))
        else:
            parser = configparser.RawConfigParser(strict=False)
            parser.read_string(text_of(path))
            table = {name: dict(section) for name, section in parser.items()}
    for key in keys:
        table = table.get(key) if isinstance(table.get(key), dict) else {}
    return dict(table)


def lines_of(value: object) -> list[str]:
    """Of a list in TOML or a block in an INI file."""
    if isinstance(value, str):
        return list(filter(None, map(str.strip, value.replace("\\\n", " ").splitlines())))
    return [each for each in value if isinstance(each, str)] if isinstance(value, list) else []


def read_conventions(folder: Path, own_modules: set[str]) -> Conventions:
    file, pytest = _first_table(folder, _PYTEST_TABLES)
    _, tox = _first_table(folder, _TOX_TABLES)
    commands = list(_test_commands(tox))
    patterns = _words(pytest.get("python_files"))
    discovered = [
        value
        for words in commands
        if "discover" in words
        for value in _values(words, "-p", "--pattern")
    ]
    arguments = list(_kept(_words(pytest.get("addopts")), folder, own_modules))
    arguments += ["-o", "addopts="] if pytest.get("addopts") else []
    # A dependency's next deprecation would otherwise set tests aside.
    arguments += (
        ["-o", "filterwarnings="] if "error" in lines_of(pytest.get("filterwarnings")) else []
    )
    start = (
        next(iter(_for_any_environment(tox.get("changedir") or tox.get("change_dir"))), "") or "."
    )
    named = (
        word for words in commands for before, word in pairwise(words) if _is_place(before, word)
    )
    in_tox = [place for word in named for place in (word, f"{start}/{word}")]
    return Conventions(
        file=file,
        places=_words(pytest.get("testpaths")) or in_tox,
        file_patterns=patterns or discovered,
        arguments=arguments,
        folder=start,
        variables=_variables(tox.get("setenv") or tox.get("set_env")),
        requirement_lines=[
            *_words(pytest.get("required_plugins")),
            *_for_any_environment(tox.get("deps")),
        ],
        extras=[
            each for each in _for_any_environment(tox.get("extras")) if each not in ("doc", "docs")
        ],
        groups=_for_any_environment(tox.get("dependency_groups")),
    )


def _first_table(
    folder: Path, places: tuple[tuple[str, tuple[str, ...]], ...]
) -> tuple[str, Mapping[str, Any]]:
    tables = ((name, read_table(folder / name, *keys)) for name, keys in places)
    return next(((name, table) for name, table in tables if table), ("", {}))


def _words(value: object) -> list[str]:
    with suppress(ValueError):
        if isinstance(value, str):
            return shlex.split(value, comments=True)
    return lines_of(value) if isinstance(value, list) else []


def _values(words: list[str], *flags: str) -> list[str]:
    return [value for flag, value in pairwise(words) if flag in flags]


def _kept(words: list[str], folder: Path, own_modules: set[str]) -> Iterator[str]:
    parts = [
        part
        for word in words
        for part in (re.split("[= ]", word, maxsplit=1) if word[:1] == "-" else [word])
    ]
    for flag, value in pairwise(parts):
        top = value.partition(".")[0]
        is_at_hand = (
            value.startswith("no:")
            or top in {*own_modules, *_BUILT_IN_PLUGINS}
            or (folder / top).is_dir()
        )
        if flag in _KEPT_OPTIONS and (flag != "-p" or is_at_hand):
            yield from (flag, value)


def _for_any_environment(value: object) -> list[str]:
    """tox's lines, without those that need a factor. Those for the absence of one hold by default."""
    lines = (re.sub(r"^![\w.]+:\s+", "", line) for line in lines_of(value))
    return [
        re.sub(r"\{(toxinidir|tox_root)\}/?", "", line)
        for line in lines
        if not re.match(r"[\w.,{}!-]+:\s", line)
    ]


def _variables(value: object) -> dict[str, str]:
    lines = (
        [f"{name}={each}" for name, each in value.items()]
        if isinstance(value, dict)
        else lines_of(value)
    )
    # Braces are tox's substitutions. Python's own variables, like the paths, could bring the source back.
    plain = (
        re.fullmatch(r"(?!PYTHON|\w*PATH\b)([A-Z_][A-Z\d_]*)\s*=\s*([^{}]*)", line)
        for line in lines
    )
    return {found[1]: found[2] for found in plain if found}


def _test_commands(tox: Mapping[str, Any]) -> Iterator[list[str]]:
    """The words from `pytest` or `unittest` on."""
    commands = tox.get("commands")
    lines = (
        [shlex.join(lines_of(each)) for each in commands]
        if isinstance(commands, list)
        else commands
    )
    for line in _for_any_environment(lines):
        if found := re.search(r"(?<!\S)(py\.?test|unittest)(\s.*)?$", line):
            yield _words(re.sub(r"\{posargs:?([^{}]*)\}", r"\1", found[0]))


def _is_place(before: str, word: str) -> bool:
    return not word.startswith("-") and before not in ("--cov", "-t", *_KEPT_OPTIONS)
