"""Prints what a farm says."""

from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING

import click

from allwheel._cli.output import plain, print_table
from allwheel._errors import BuildError

if TYPE_CHECKING:
    from allwheel._client.operator_resources import Worker
    from allwheel._client.resources import Build, Failure


def describe_failure(failure: "Failure") -> str:
    if not failure.stage:
        return plain(failure.cause)
    return plain(BuildError(failure.cause, stage=failure.stage, level=failure.level, log_tail=failure.log_tail))


def print_headline(build: "Build", *, err: bool = False) -> None:
    verb = "is " if not build.finished else "was " if build.state == "cancelled" else ""
    click.echo(plain(f"Build {build.id} ({build.title}) {verb}{build.state}: {build.url}"), err=err)


def print_build(build: "Build") -> None:
    print_headline(build)
    rows = []
    for job in build.jobs:
        running = [" ".join(filter(None, [each.stage, each.level])) for each in job.stages if each.state == "running"]
        doing = f"waits for {job.waiting_for}" if job.waiting_for else ", ".join(running)
        levels = [f"{level} (not run)" if level in job.untested_levels else level for level in job.levels]
        rows.append((job.python, job.arch, job.state, job.worker or "", ", ".join(levels), doing))
    print_table(("python", "arch", "state", "worker", "levels", "now"), rows)
    for note in dict.fromkeys(job.interruption for job in build.jobs if job.interruption):
        click.echo(plain(note))
    if build.proof:
        click.echo(plain(f"Proof: {build.proof}."))
    if build.gain:
        click.echo(plain(f"Speed: {build.gain}."))
    for wheel in build.wheels:
        click.echo(f"{wheel.url} (yanked)" if wheel.yanked else wheel.url)
    if build.failure:
        click.echo(describe_failure(build.failure))


def print_builds(builds: Sequence["Build"]) -> None:
    if not builds:
        click.echo("There are no builds. Send one with 'allwheel submit'.")
        return
    rows = [
        (each.id, each.title, each.state, _local_time(each.created_at), each.proof or "", each.gain or "")
        for each in builds
    ]
    print_table(("build", "project", "state", "submitted", "proof", "speed"), rows)


def _local_time(moment: datetime) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M %Z}"


def print_waiting(builds: Sequence["Build"]) -> None:
    if builds:
        click.echo()
        print_table(
            ("queued", "project", "waits for"), [(each.id, each.title, each.waiting_for or "") for each in builds]
        )


def print_workers(workers: Sequence["Worker"]) -> None:
    if not workers:
        click.echo("No worker has registered. Start one with 'allwheel worker'.")
        return
    rows = [
        (each.id, each.name, each.state, each.build_id or "", each.runner, each.cpu, ", ".join(each.levels))
        for each in workers
    ]
    print_table(("id", "name", "state", "build", "runner", "cpu", "levels"), rows)
