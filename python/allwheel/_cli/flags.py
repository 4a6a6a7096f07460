"""The flags that commands share, among them one for each build option."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
from click.shell_completion import CompletionItem

from allwheel._cpu.levels import ARCHS, LEVELS
from allwheel._model.options import SPECS, OptionSpec, check_given

FOLDER = click.Path(file_okay=False, path_type=Path)
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
json_flag = click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")

_METAVARS = {"command": "COMMAND", "environment": "NAME=VALUE", "settings": "KEY=VALUE"}
_SUGGESTIONS = {
    "levels": [level.name for level in LEVELS],
    "archs": list(ARCHS),
    "python": [f"3.{minor}" for minor in range(9, 16)],
}


def complete_path(
    _context: click.Context, _parameter: click.Parameter, start: str
) -> list[CompletionItem]:
    return [CompletionItem(start, type="file")]


def _complete_value(_context: click.Context, parameter: click.Parameter, start: str) -> list[str]:
    return [
        value for value in _SUGGESTIONS.get(parameter.name or "", []) if value.startswith(start)
    ]


def option_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the flags, and passes the command `given`: only the options that the user gave."""

    @functools.wraps(command)
    def with_given(**arguments: Any) -> None:
        values = {key: arguments.pop(key.replace("-", "_")) for key in SPECS}
        command(
            given=check_given(
                {key: value for key, value in values.items() if value not in (None, ())}
            ),
            **arguments,
        )

    decorated: Callable[..., None] = with_given
    for spec in reversed(SPECS.values()):
        decorated = _flag(spec)(decorated)
    return decorated


def _flag(spec: OptionSpec) -> Callable[[Callable[..., None]], Callable[..., None]]:
    if spec.shape == "switch":
        return click.option(f"--{spec.key}/--no-{spec.key}", default=None, help=spec.meaning)
    repeats = spec.shape in ("list", "environment", "settings")
    return click.option(
        f"--{spec.key}",
        multiple=repeats,
        shell_complete=_complete_value,
        metavar=_METAVARS.get(spec.shape),
        help=f"{spec.meaning} Can be repeated." if repeats else spec.meaning,
    )
