"""The live view on a terminal: for each job, a row for each level and a column for each stage."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.spinner import Spinner
from rich.table import Column, Table
from rich.text import Text

from allwheel._cli.output import plain
from allwheel._cpu.levels import LEVELS
from allwheel._driver.protocol import Event, EventKind

_WORDS: dict[EventKind, tuple[str, str]] = {
    "started": ("running", "cyan"),
    "passed": ("ok", "green"),
    "failed": ("failed", "bold red"),
    "skipped": ("skipped", "dim"),
}


@dataclass
class _Cell:
    """The state of one stage on one level."""

    state: EventKind
    since: float
    until: float | None = None

    def text(self) -> Text:
        word, style = _WORDS[self.state]
        seconds = (self.until or time.monotonic()) - self.since
        return Text.assemble((word, style), (f" {seconds:.0f}s" if seconds >= 1 else "", "dim"))


_Cells = dict[tuple[str, str | None], _Cell]


class Grid:
    """A Rich renderable that follows the events of one or more jobs."""

    def __init__(self) -> None:
        self._jobs: dict[str, _Cells] = {}
        self._last_line = ""
        self._spinner = Spinner("line")
        # Rich draws from a thread of its own.
        self._lock = threading.Lock()

    def take(self, event: Event, job: str) -> None:
        now = time.monotonic()
        with self._lock:
            self._last_line = plain(event.text).strip() if event.kind == "log" else ""
            if event.kind not in _WORDS:
                return
            if (event.kind, event.stage) == ("started", "prepare"):
                # A new attempt.
                self._jobs.pop(job, None)
            cells, place = self._jobs.setdefault(job, {}), (plain(event.stage), event.level)
            if event.kind == "started":
                cells[place] = _Cell("started", now)
            else:
                cells[place] = _Cell(event.kind, cells[place].since if place in cells else now, now)

    def __rich__(self) -> RenderableType:
        with self._lock:
            self._spinner.update(text=Text(self._last_line, style="dim"))
            status = Table.grid(Column(no_wrap=True))
            status.add_row(self._spinner)
            return Group(*self._drawn_jobs(), status)

    def without_spinner(self) -> RenderableType:
        with self._lock:
            return Group(*self._drawn_jobs())

    def _drawn_jobs(self) -> Iterator[RenderableType]:
        for job, cells in self._jobs.items():
            shared = (
                Text.assemble(f"{stage} ", cell.text())
                for (stage, level), cell in cells.items()
                if not level
            )
            yield Text("   ").join([*([Text(plain(job), style="bold")] if job else []), *shared])
            # Of several jobs, those at rest keep to one line, so that the others fit on the screen.
            is_active = any(cell.state in ("started", "failed") for cell in cells.values())
            if is_active or len(self._jobs) == 1:
                yield from _level_table(cells)


def _level_table(cells: _Cells) -> Iterator[Table]:
    stages = list(dict.fromkeys(stage for stage, level in cells if level))
    table = Table(box=None, pad_edge=False)
    for heading in ("level", *stages):
        table.add_column(Text(heading), min_width=12, no_wrap=True)
    seen = {level for _, level in cells}
    for level in (each.name for each in LEVELS if each.name in seen):
        texts = (cells[stage, level].text() if (stage, level) in cells else "" for stage in stages)
        table.add_row(level, *texts)
    if stages:
        yield table


@contextmanager
def live_grid() -> Iterator[tuple[Grid, Console]]:
    """The console prints above the grid, which stays on the screen only after a failure."""
    console, grid = Console(stderr=True, markup=False, highlight=False, emoji=False), Grid()
    try:
        with Live(
            grid, console=console, transient=True, refresh_per_second=5, redirect_stdout=False
        ):
            yield grid, console
    except BaseException:
        console.print(grid.without_spinner())
        raise
