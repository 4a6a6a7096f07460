"""The live view on a terminal: for each job, a row for each level and a column for each stage."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.spinner import Spinner
from rich.table import Table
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
    state: EventKind
    since: float
    until: float | None = None

    def text(self) -> Text:
        word, style = _WORDS[self.state]
        seconds = (self.until or time.monotonic()) - self.since
        return Text.assemble((word, style), (f" {seconds:.0f}s" if seconds >= 1 else "", "dim"))


_Cells = dict[tuple[str, str | None], _Cell]


class Grid:
    def __init__(self) -> None:
        self._jobs: dict[str, _Cells] = {}
        self._last_line = ""
        self._spinner = Spinner("line")
        # Rich draws from a thread of its own.
        self._lock = threading.Lock()

    def take(self, event: Event, job: str) -> None:
        job, stage = plain(job), plain(event.stage)
        now = time.monotonic()
        with self._lock:
            if event.kind not in _WORDS:
                self._last_line = plain(event.text).strip() if event.kind == "log" else ""
                return
            if (event.kind, stage) == ("started", "prepare"):
                self._jobs.pop(job, None)
            cells = self._jobs.setdefault(job, {})
            earlier = cells.get((stage, event.level))
            since = earlier.since if earlier and event.kind != "started" else now
            cells[stage, event.level] = _Cell(
                event.kind, since, None if event.kind == "started" else now
            )
            self._last_line = ""

    def __rich__(self) -> RenderableType:
        with self._lock:
            self._spinner.update(text=Text(self._last_line, style="dim"))
            status = Table.grid()
            status.add_column(no_wrap=True, overflow="ellipsis")
            status.add_row(self._spinner)
            return Group(*self._drawn_jobs(), status)

    def still(self) -> RenderableType:
        with self._lock:
            return Group(*self._drawn_jobs())

    def _drawn_jobs(self) -> Iterator[RenderableType]:
        for job, cells in self._jobs.items():
            shared = (
                Text.assemble(f"{stage} ", cell.text())
                for (stage, level), cell in cells.items()
                if not level
            )
            yield Text("   ").join([*([Text(job, style="bold")] if job else []), *shared])
            # Of several jobs, those at rest keep to one line, so that the others fit on the screen.
            if len(self._jobs) == 1 or any(
                cell.state in ("started", "failed") for cell in cells.values()
            ):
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
def live_grid() -> Iterator[tuple[Grid, Callable[[str], None]]]:
    """Also yields a way to print above it. The grid stays on the screen only if the work ends badly."""
    console, grid = Console(stderr=True, markup=False, highlight=False, emoji=False), Grid()
    try:
        with Live(
            grid, console=console, transient=True, refresh_per_second=5, redirect_stdout=False
        ):
            yield grid, lambda text: console.print(text, soft_wrap=True)
    except BaseException:
        console.print(grid.still())
        raise
