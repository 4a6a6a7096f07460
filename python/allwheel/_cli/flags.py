"""The flags and checks that commands share, among them one flag for each build option."""

import functools
import sys
from collections.abc import Callable, Reversible
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
from click.shell_completion import CompletionItem

from allwheel._cpu.levels import ARCHS, LEVELS
from allwheel._errors import InputError
from allwheel._model.options import SPECS, OptionSpec, check_given

Command = Callable[..., None]

FOLDER = click.Path(file_okay=False, path_type=Path)
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)

# Each of these three takes its command's own `help`.
runner_flag = functools.partial(
    click.option,
    "--runner",
    type=click.Choice(["auto", "host", "container"]),
    show_default=True,
)
output_flag = functools.partial(click.option, "-o", "--output", type=FOLDER, show_default=True)
requirements_flag = functools.partial(click.option, "-r", "--requirements", type=FILE)

json_flag = click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")
verbose_flag = click.option(
    "-v", "--verbose", is_flag=True, help="Show the output of the build and the tests."
)
package_options_flag = click.option(
    "--package-options",
    type=FILE,
    help="With -r: a TOML file with a table of options for each package.",
)

_METAVARS = {"command": "COMMAND", "environment": "NAME=VALUE", "settings": "KEY=VALUE"}
_SUGGESTIONS = {
    "levels": [level.name for level in LEVELS],
    "archs": ARCHS,
    "python": [f"3.{minor}" for minor in range(9, 16)],
}


def require_linux(
    command: str, instead: str = "Run it in WSL 2, in a Linux container or on another machine."
) -> None:
    if sys.platform != "linux":
        raise InputError(f"'allwheel {command}' needs Linux. {instead}")


@dataclass(frozen=True)
class FileRequest:
    """What -r and its flags ask for: a rebuild of a whole requirements or lock file."""

    path: Path
    package_options: Path | None
    keep_published: bool


def source_flags(command: Command) -> Command:
    """Adds SOURCE and -r, which exclude each other. With -r, `source` is a `FileRequest`."""

    @click.argument(
        "source",
        required=False,
        shell_complete=lambda _context, _argument, start: [CompletionItem(start, type="file")],
    )
    @requirements_flag(
        help=(
            "Rebuild a requirements file, pylock.toml, uv.lock or poetry.lock, "
            "and write a copy beside it that installs our wheels."
        ),
    )
    @package_options_flag
    @click.option(
        "--keep-published",
        is_flag=True,
        help="With -r: write the copy even if packages fail, with the published wheel for each.",
    )
    @click.option(
        "--list-files",
        is_flag=True,
        help="Only list what is taken from a folder, and what is left out.",
    )
    @functools.wraps(command)
    def with_source(
        source: str | None,
        requirements: Path | None,
        package_options: Path | None,
        keep_published: bool,
        **others: Any,
    ) -> None:
        if requirements and source is None:
            command(source=FileRequest(requirements, package_options, keep_published), **others)
        elif source is None or requirements or package_options or keep_published:
            raise click.UsageError(
                "Give either SOURCE or -r FILE. --package-options and --keep-published go with -r."
            )
        else:
            command(source=source, **others)

    return with_source


def option_flags(command: Command, keys: Reversible[str] = SPECS) -> Command:
    """Adds a flag for each build option. The command gets `given`: those that the user gave."""

    @functools.wraps(command)
    def with_given(**arguments: Any) -> None:
        values = {key: arguments.pop(key.replace("-", "_")) for key in keys}
        given = {key: value for key, value in values.items() if value not in (None, ())}
        command(given=check_given(given), **arguments)

    for key in reversed(keys):
        _add_flag(with_given, SPECS[key])
    return with_given


def _add_flag(command: Command, spec: OptionSpec) -> None:
    if spec.shape == "switch":
        click.option(f"--{spec.key}/--no-{spec.key}", default=None, help=spec.meaning)(command)
        return
    repeats = spec.shape in ("list", "environment", "settings")
    click.option(
        f"--{spec.key}",
        multiple=repeats,
        shell_complete=lambda _context, _flag, start: [
            value for value in _SUGGESTIONS.get(spec.key, []) if value.startswith(start)
        ],
        metavar=_METAVARS.get(spec.shape),
        help=f"{spec.meaning} Can be repeated." if repeats else spec.meaning,
    )(command)
