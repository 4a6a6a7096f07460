"""Text, JSON and tables, as every command prints them."""

import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from pydantic import BaseModel

_CONTROLS = re.compile(r"\x1b\[[0-9;]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")
# GitHub's runner obeys "::name::" at the start of a line, and the older "##[name]" anywhere.
_WORKFLOW_COMMAND = re.compile(r"(?m)^[^\S\n]*:(?=:.*::)|##(?=\[)")


def plain(text: object) -> str:
    """Logs are other people's output, which must steer neither this terminal nor a CI job."""
    return _WORKFLOW_COMMAND.sub(r"\g<0> ", _CONTROLS.sub("", str(text)))


def print_json(value: "BaseModel | Sequence[BaseModel]") -> None:
    from pydantic import TypeAdapter

    click.echo(TypeAdapter(Any).dump_json(value, indent=2).decode())


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(*headings, box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for row in rows:
        table.add_row(*map(plain, row))
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 200
    console.print(table)


def say(text: str) -> None:
    """A line beside the command's result."""
    click.echo(plain(text), err=True)
