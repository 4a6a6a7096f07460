"""Draws a job's events and its summary."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

from allwheel._events import Event, Listener

if TYPE_CHECKING:
    from allwheel._report import Report


@contextmanager
def show_progress(verbose: bool = False) -> Iterator[Listener]:
    """Yields a listener that writes to standard error."""
    start = time.monotonic()

    def show(event: Event) -> None:
        if event.kind == "log" and not verbose:
            return
        place = " ".join(filter(None, [event.stage, event.level]))
        if event.kind in ("log", "note"):
            message = event.text
        else:
            message = f"{event.kind} ({event.text})" if event.text else event.kind
        click.echo(f"{time.monotonic() - start:6.1f}s {place}: {message}", err=True)

    yield show


def print_summary(report: "Report") -> None:
    from rich import box
    from rich.console import Console
    from rich.filesize import decimal
    from rich.table import Table

    from allwheel._report import describe, remarks

    table = Table("level", "proof", "on this CPU", "on its oldest CPU", "size", box=box.SIMPLE_HEAD, pad_edge=False)
    for level in report.levels:
        size = "same as below" if level.differs_from_below is False else decimal(level.size)
        table.add_row(level.name, level.proof, describe(level.native), describe(level.emulated), size)
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 160
    click.echo(f"\n{report.wheel.filename} ({decimal(report.wheel.size)})")
    console.print(table)
    for remark in remarks(report):
        click.echo(remark)
