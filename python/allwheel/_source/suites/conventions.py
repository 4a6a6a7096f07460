"""What a project's configuration of pytest, unittest and tox says about running its tests.

These files belong to other tools, and no user asked us to follow them. So what cannot be read
counts as absent.
"""

import configparser
import re
import shlex
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

from allwheel._text import text_of

# In pytest's order of precedence.
_PYTEST_TABLES = (
    ("pytest.toml", "pytest"),
    (".pytest.toml", "pytest"),
    ("pytest.ini", "pytest"),
    (".pytest.ini", "pytest"),
    ("pyproject.toml", "tool.pytest.ini_options"),
    ("pyproject.toml", "tool.pytest"),
    ("tox.ini", "pytest"),
    ("setup.cfg", "tool:pytest"),
)
_TOX_TABLES = (
    ("tox.ini", "testenv"),
    ("setup.cfg", "testenv"),
    ("pyproject.toml", "tool.tox.env_run_base"),
    ("tox.toml", "env_run_base"),
)
# The options that choose and load tests. The others report, measure or run in parallel.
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


class Conventions:
    """What the configuration in a project's folder says. `own_modules` are the wheel's."""

    def __init__(self, folder: Path, own_modules: set[str]) -> None:
        self.file, pytest = _first_table(folder, _PYTEST_TABLES)
        """The name of pytest's own configuration."""
        _, tox = _first_table(folder, _TOX_TABLES)
        self.folder = (_tox_lines(tox.get("changedir") or tox.get("change_dir")) or ["."])[0] or "."
        """Where tox runs the tests."""
        named, discovered = [], []
        for words in _test_commands(tox.get("commands")):
            for before, word in pairwise(words):
                if "discover" in words and before in ("-p", "--pattern"):
                    discovered.append(word)
                if not word.startswith("-") and before not in ("--cov", "-t", *_KEPT_OPTIONS):
                    named += [word, f"{self.folder}/{word}"]
        self.places = _words(pytest.get("testpaths")) or named
        """Paths, patterns or dotted names. Some may name no tests."""
        self.file_patterns = _words(pytest.get("python_files")) or discovered
        self.arguments = list(_pytest_arguments(pytest, folder, own_modules))
        self.variables = _variables(tox.get("setenv") or tox.get("set_env"))
        self.requirement_lines = _words(pytest.get("required_plugins")) + _tox_lines(
            tox.get("deps")
        )
        """As in a requirements file."""
        self.extras = [
            each for each in _tox_lines(tox.get("extras")) if each not in ("doc", "docs")
        ]
        self.groups = _tox_lines(tox.get("dependency_groups"))


def read_table(path: Path, dotted_key: str) -> Mapping[str, Any]:
    """A table of a TOML file, or a section of an INI file."""
    table: Any = {}
    with suppress(tomllib.TOMLDecodeError, configparser.Error, RecursionError):
        if path.suffix == ".toml":
            table = tomllib.loads(text_of(path))
        else:
            parser = configparser.RawConfigParser(strict=False)
            parser.read_string(text_of(path))
            table = {name: dict(section) for name, section in parser.items()}
    for key in dotted_key.split("."):
        table = table.get(key) if isinstance(table.get(key), dict) else {}
    return dict(table)


def lines_of(value: object) -> list[str]:
    """The strings of a list in TOML, or the lines of a block in an INI file."""
    if isinstance(value, str):
        return list(filter(None, map(str.strip, value.replace("\\\n", " ").splitlines())))
    return [each for each in value if isinstance(each, str)] if isinstance(value, list) else []


def _first_table(folder: Path, places: Iterable[tuple[str, str]]) -> tuple[str, Mapping[str, Any]]:
    for name, key in places:
        if table := read_table(folder / name, key):
            return name, table
    return "", {}


def _words(value: object) -> list[str]:
    with suppress(ValueError):
        if isinstance(value, str):
            return shlex.split(value, comments=True)
    return lines_of(value) if isinstance(value, list) else []


def _pytest_arguments(pytest: Mapping[str, Any], folder: Path, own: set[str]) -> Iterator[str]:
    """Those that make pytest run the configured tests in one process, and to their end."""
    parts: list[str] = []
    for word in _words(pytest.get("addopts")):
        parts += re.split("[= ]", word, maxsplit=1) if word.startswith("-") else [word]
    for flag, value in pairwise(parts):
        # A plugin is kept only if it is built in, or the project's own.
        top = value.partition(".")[0]
        is_at_hand = value.startswith("no:") or top in {"pytester", *own} or (folder / top).is_dir()
        if flag in _KEPT_OPTIONS and (flag != "-p" or is_at_hand):
            yield from (flag, value)
    if pytest.get("addopts"):
        yield from ("-o", "addopts=")
    if "error" in lines_of(pytest.get("filterwarnings")):
        # A dependency's next deprecation would otherwise set tests aside.
        yield from ("-o", "filterwarnings=")


def _tox_lines(value: object) -> list[str]:
    """The lines of a tox setting, without those that need a factor such as `py39:`."""
    lines = (re.sub(r"^![\w.]+:\s+", "", line) for line in lines_of(value))
    return [
        re.sub(r"\{(toxinidir|tox_root)\}/?", "", line)
        for line in lines
        if not re.match(r"[\w.,{}!-]+:\s", line)
    ]


def _variables(value: object) -> dict[str, str]:
    """Those that tox's setenv gives a plain value."""
    if isinstance(value, dict):
        value = [f"{name}={each}" for name, each in value.items()]
    # Braces are tox's substitutions. Python's variables and paths could bring the source back.
    plain = (
        re.fullmatch(r"(?!PYTHON|\w*PATH\b)([A-Z_][A-Z\d_]*)\s*=\s*([^{}]*)", line)
        for line in lines_of(value)
    )
    return {found[1]: found[2] for found in plain if found}


def _test_commands(commands: object) -> Iterator[list[str]]:
    """The words of each of tox's commands, from `pytest` or `unittest` on."""
    if isinstance(commands, list):
        commands = [shlex.join(lines_of(each)) for each in commands]
    for line in _tox_lines(commands):
        if found := re.search(r"(?<!\S)(py\.?test|unittest)(\s.*)?$", line):
            yield _words(re.sub(r"\{posargs:?([^{}]*)\}", r"\1", found[0]))
