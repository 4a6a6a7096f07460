"""Draws a job's events and its summary."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Protocol

from allwheel._cli.output import gain_cell, plain, print_table, say, show
from allwheel._driver.protocol import Event

if TYPE_CHECKING:
    from allwheel._model.report import LevelReport, Report


class Display(Protocol):
    """Shows a job's events."""

    def __call__(self, event: Event, job: str = "") -> None:
        """`job` tells the events of several jobs apart."""


@contextmanager
def show_progress(verbose: bool = False) -> Iterator[Display]:
    """Yields a listener that writes to standard error: a live grid on a terminal, else lines."""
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
            say(line(event, job))

    if not _can_redraw():
        yield write
        return

    from allwheel._cli.grid import live_grid

    with live_grid() as (grid, console):

        def draw(event: Event, job: str = "") -> None:
            grid.take(event, job)
            if verbose:
                console.print(line(event, job), soft_wrap=True)
            elif event.kind == "note":
                console.print(plain(event.text), soft_wrap=True)

        yield draw


def _can_redraw() -> bool:
    from rich.console import Console

    # FORCE_COLOR, which CI jobs set, makes Rich take a log for a terminal.
    return sys.stderr.isatty() and Console(stderr=True).is_interactive


def print_summary(report: "Report") -> None:
    """Prints a wheel's verdict, its table of levels, and the report's remarks and findings."""
    from rich.filesize import decimal

    from allwheel._model.proof import proof_of
    from allwheel._model.remarks import remarks
    from allwheel._model.speed import speed_headline
    from allwheel._model.verdict import findings_of, verdict_sentence

    show(f"\n{report.wheel.filename} ({decimal(report.wheel.size)}), on Python {report.python}\n")
    show(f"{verdict_sentence(report)}\n")
    if headline := speed_headline(report):
        show(f"{headline}\n")
    rows = []
    below = ""
    for level in report.levels:
        is_shared = below and level.differs_from_below is False
        size = f"same code as {below}" if is_shared else decimal(level.size)
        rows.append(
            (level.name, proof_of(level, report), size, gain_cell(level.gain), _details(level))
        )
        below = level.name
    print_table(("level", "proof", "size", "gain", "details"), rows, ("level", "size", "gain"))
    show()
    if report.seconds:
        stages = ", ".join(
            f"{stage} {_duration(seconds)}" for stage, seconds in report.seconds.items()
        )
        show(f"Took {_duration(sum(report.seconds.values()))}: {stages}.")
    if any(level.gain for level in report.levels):
        show(
            f"Gain is the speed over {report.levels[0].name} on {report.cpu}, "
            "with its 90% interval."
        )
    elif len(report.levels) > 1 and not report.options.get("benchmark-command"):
        show("No gain was measured: there is no benchmark-command.")
    for remark in (*remarks(report), *findings_of(report)):
        show(remark)


def _details(level: "LevelReport") -> str:
    from allwheel._model.remarks import details

    native, emulated = details(level.native), details(level.emulated)
    if emulated == native:
        return native
    place = f"on {level.emulated.cpu}: " if level.emulated.cpu else ""
    return "; ".join(filter(None, [native, emulated and place + emulated]))


def _duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes else f"{seconds:.1f} s"
