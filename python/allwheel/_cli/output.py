"""Text, JSON and tables, as every command prints them."""

import json
import re
import sys
from collections.abc import Collection, Iterable, Sequence

import click

from allwheel._driver.protocol import Gain

_CONTROLS = re.compile(r"\x1b\[[0-9;]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")
# GitHub's runner obeys "::name::" at the start of a line, and the older "##[name]" anywhere.
_WORKFLOW_COMMAND = re.compile(r"(?m)^[^\S\n]*:(?=:.*::)|##(?=\[)")


def plain(text: object) -> str:
    """The text without what could steer this terminal or a CI job, as others' logs might."""
    return _WORKFLOW_COMMAND.sub(r"\g<0> ", _CONTROLS.sub("", str(text)))


def show(text: object = "") -> None:
    """Prints a part of the command's result, to standard output."""
    click.echo(plain(text))


def say(text: object) -> None:
    """Prints a remark beside the result, to standard error."""
    click.echo(plain(text), err=True)


def print_json(value: object) -> None:
    """Prints a value that may hold pydantic models, dataclasses and paths."""
    from pydantic_core import to_jsonable_python

    click.echo(json.dumps(value, indent=2, default=to_jsonable_python))


def print_table(
    headings: Sequence[str], rows: Iterable[Sequence[object]], unwrapped: Collection[str] = ()
) -> None:
    """On a narrow terminal, the columns named in `unwrapped` keep each cell on one line."""
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, padding=(0, 1, 0, 0))
    for heading in headings:
        table.add_column(heading, no_wrap=heading in unwrapped)
    for row in rows:
        table.add_row(*map(plain, row))
    width = None if sys.stdout.isatty() else 200
    Console(markup=False, highlight=False, emoji=False, width=width).print(table)


def gain_cell(gain: Gain | None) -> str:
    """A speed ratio with its interval, for a table."""
    if not gain:
        return "-"
    interval = f" ({gain.low:.2f}-{gain.high:.2f})" if gain.low != gain.high else ""
    return f"{gain.ratio:.2f}x{interval}"
