"""Prints what a farm says."""

import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import click

from allwheel._errors import BuildError

if TYPE_CHECKING:
    from pydantic import BaseModel

    from allwheel._client.resources import Build, Failure, Worker

json_flag = click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")

_CONTROLS = re.compile(r"\x1b\[[0-9;]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def plain(text: object) -> str:
    """A farm's logs are other people's output, which must not steer this terminal."""
    return _CONTROLS.sub("", str(text))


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


def _title(build: "Build") -> str:
    return " ".join(filter(None, [build.project, build.version])) if build.project else build.source_filename


def describe_failure(failure: "Failure") -> str:
    if not failure.stage:
        return plain(failure.cause)
    return plain(BuildError(failure.cause, stage=failure.stage, level=failure.level, log_tail=failure.log_tail))


def print_headline(build: "Build", *, err: bool = False) -> None:
    verb = "is " if not build.finished else "was " if build.state == "cancelled" else ""
    click.echo(plain(f"Build {build.id} ({_title(build)}) {verb}{build.state}: {build.url}"), err=err)


def print_build(build: "Build") -> None:
    print_headline(build)
    rows = []
    for job in build.jobs:
        running = [" ".join(filter(None, [each.stage, each.level])) for each in job.stages if each.state == "running"]
        doing = f"waits for {job.waiting_for}" if job.waiting_for else ", ".join(running)
        levels = [f"{level} (not run)" if level in job.untested_levels else level for level in job.levels]
        rows.append((job.python, job.arch, job.state, job.worker or "", ", ".join(levels), doing))
    print_table(("python", "arch", "state", "worker", "levels", "now"), rows)
    for wheel in build.wheels:
        click.echo(f"{wheel.url} (yanked)" if wheel.yanked else wheel.url)
    if build.failure:
        click.echo(describe_failure(build.failure))


def print_builds(builds: Sequence["Build"]) -> None:
    if not builds:
        click.echo("There are no builds. Send one with 'allwheel submit'.")
        return
    rows = [(each.id, _title(each), each.state, f"{each.created_at.astimezone():%Y-%m-%d %H:%M}") for each in builds]
    print_table(("build", "project", "state", "submitted"), rows)


def print_workers(workers: Sequence["Worker"]) -> None:
    if not workers:
        click.echo("No worker has registered. Start one with 'allwheel worker'.")
        return
    rows = [
        (each.id, each.name, each.state, each.build_id or "", each.runner, each.cpu, ", ".join(each.levels))
        for each in workers
    ]
    print_table(("id", "name", "state", "build", "runner", "cpu", "levels"), rows)
