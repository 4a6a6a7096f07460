"""Draws a job's events and its summary."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Protocol

import click

from allwheel._cli.output import plain
from allwheel._driver.protocol import Event

if TYPE_CHECKING:
    from allwheel._model.report import LevelReport, Report


class Display(Protocol):
    def __call__(self, event: Event, job: str = "") -> None:
        """`job` tells the events of several jobs apart."""


@contextmanager
def show_progress(verbose: bool = False) -> Iterator[Display]:
    """Yields a listener that writes to standard error: a live grid on a terminal, and plain lines elsewhere."""
    start = time.monotonic()

    def line(event: Event, job: str) -> str:
        place = " ".join(filter(None, [job, event.stage, event.level]))
        if event.kind in ("log", "note"):
            message = event.text
        else:
            message = f"{event.kind} ({event.text})" if event.text else event.kind
        return plain(f"{time.monotonic() - start:6.1f}s {place}: {message}")

    def write(event: Event, job: str = "") -> None:
        if verbose or event.kind != "log":
            click.echo(line(event, job), err=True)

    if not _can_redraw():
        yield write
        return

    from allwheel._cli.grid import live_grid

    with live_grid() as (grid, say):

        def draw(event: Event, job: str = "") -> None:
            grid.take(event, job)
            if verbose:
                say(line(event, job))
            elif event.kind == "note":
                say(plain(event.text))

        yield draw


def _can_redraw() -> bool:
    from rich.console import Console

    # FORCE_COLOR, which CI jobs set, makes Rich take a log for a terminal.
    return sys.stderr.isatty() and Console(stderr=True).is_interactive


def print_summary(report: "Report") -> None:
    from rich import box
    from rich.console import Console
    from rich.filesize import decimal
    from rich.table import Column, Table

    from allwheel._model.proof import proof_of
    from allwheel._model.report import remarks
    from allwheel._model.speed import speed_headline
    from allwheel._model.verdict import findings_of, verdict_sentence

    click.echo(
        plain(
            f"\n{report.wheel.filename} ({decimal(report.wheel.size)}), on Python {report.python}\n"
        )
    )
    click.echo(plain(f"{verdict_sentence(report)}\n"))
    if headline := speed_headline(report):
        click.echo(plain(f"{headline}\n"))
    level_column, size_column, gain_column = (
        Column(heading, no_wrap=True) for heading in ("level", "size", "gain")
    )
    columns = (level_column, "proof", size_column, gain_column, "details")
    table = Table(
        *columns, box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, padding=(0, 1, 0, 0)
    )
    for place, level in enumerate(report.levels):
        is_shared = place and level.differs_from_below is False
        size = f"same code as {report.levels[place - 1].name}" if is_shared else decimal(level.size)
        table.add_row(
            *map(plain, (level.name, proof_of(level, report), size, _gain(level), _details(level)))
        )
    Console(
        markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else 200
    ).print(table)
    click.echo()
    if report.seconds:
        stages = ", ".join(
            f"{stage} {_duration(seconds)}" for stage, seconds in report.seconds.items()
        )
        click.echo(plain(f"Took {_duration(sum(report.seconds.values()))}: {stages}."))
    if any(level.gain for level in report.levels):
        click.echo(
            plain(
                f"Gain is the speed over {report.levels[0].name} on {report.cpu}, with its 90%"
                " interval."
            )
        )
    elif len(report.levels) > 1 and not report.options.get("benchmark-command"):
        click.echo("No gain was measured: there is no benchmark-command.")
    for remark in (*remarks(report), *map(str, findings_of(report))):
        click.echo(plain(remark))


def _details(level: "LevelReport") -> str:
    from allwheel._model.report import details

    native, emulated = details(level.native), details(level.emulated)
    if emulated == native:
        return native
    place = f"on {level.emulated.cpu}: " if level.emulated.cpu else ""
    return "; ".join(filter(None, [native, emulated and place + emulated]))


def _gain(level: "LevelReport") -> str:
    gain = level.gain
    if not gain:
        return "-"
    return f"{gain.ratio:.2f}x" + (
        f" ({gain.low:.2f}-{gain.high:.2f})" if gain.low != gain.high else ""
    )


def _duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes else f"{seconds:.1f} s"
