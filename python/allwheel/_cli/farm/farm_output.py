"""Prints what a farm says."""

from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING

import click

from allwheel._cli.output import plain, print_table
from allwheel._driver.protocol import KEEP_PUBLISHED
from allwheel._errors import BuildError

if TYPE_CHECKING:
    from allwheel._api.builds import Build, Failure
    from allwheel._api.operators import Worker
    from allwheel._model.report import Report


def describe_failure(failure: "Failure") -> str:
    if failure.code == KEEP_PUBLISHED:
        return plain(f"Kept as published: {failure.cause}\n{failure.log_tail}".rstrip())
    if not failure.stage:
        return plain(failure.cause)
    return plain(
        BuildError(
            failure.cause, stage=failure.stage, level=failure.level, log_tail=failure.log_tail
        )
    )


def _result(build: "Build") -> str:
    return "kept as published" if build.is_kept_as_published else build.state


def print_headline(build: "Build", *, err: bool = False) -> None:
    result = _result(build)
    verb = {"succeeded": "", "failed": "", "cancelled": "was "}.get(result, "is ")
    click.echo(plain(f"Build {build.id} ({build.title}) {verb}{result}: {build.url}"), err=err)


def print_build(build: "Build", reports: Sequence["Report"]) -> None:
    from allwheel._model.verdict import findings_of

    print_headline(build)
    if build.summary:
        click.echo(plain(build.summary))
    rows = []
    for job in build.jobs:
        running = [
            " ".join(filter(None, [each.stage, each.level]))
            for each in job.stages
            if each.state == "running"
        ]
        doing = f"waits for {job.waiting_for}" if job.waiting_for else ", ".join(running)
        levels = [
            f"{level} (not run)" if level in job.untested_levels else level for level in job.levels
        ]
        rows.append((job.python, job.arch, job.state, job.worker or "", ", ".join(levels), doing))
    print_table(("python", "arch", "state", "worker", "levels", "now"), rows)
    for note in dict.fromkeys(job.interruption for job in build.jobs if job.interruption):
        click.echo(plain(note))
    if build.proof:
        click.echo(plain(f"Proof: {build.proof}."))
    if build.gain:
        click.echo(plain(f"Speed: {build.gain}."))
    for finding in dict.fromkeys(finding for report in reports for finding in findings_of(report)):
        click.echo(plain(str(finding)))
    for wheel in build.wheels:
        marks = [
            mark
            for mark, applies in (("(held)", wheel.verdict == "held"), ("(yanked)", wheel.yanked))
            if applies
        ]
        click.echo(" ".join([wheel.url, *marks]))
    if build.failure:
        click.echo(describe_failure(build.failure))


def print_builds(builds: Sequence["Build"]) -> None:
    if not builds:
        click.echo("There are no builds. Send one with 'allwheel submit'.")
        return
    rows = [
        (each.id, each.title, _result(each), _local_time(each.created_at), _verdict(each))
        for each in builds
    ]
    print_table(("build", "project", "state", "submitted", "verdict"), rows)


def _verdict(build: "Build") -> str:
    if build.failure and build.is_kept_as_published:
        return " ".join(build.failure.cause.splitlines()[:2])
    evidence = "; ".join(filter(None, [build.proof, build.gain]))
    return "\n".join(filter(None, [build.summary, evidence]))


def _local_time(moment: datetime) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M %Z}"


def print_waiting(builds: Sequence["Build"]) -> None:
    if builds:
        click.echo()
        print_table(
            ("queued", "project", "waits for"),
            [(each.id, each.title, each.waiting_for or "") for each in builds],
        )


def print_workers(workers: Sequence["Worker"]) -> None:
    if not workers:
        click.echo("No worker has registered. Start one with 'allwheel worker'.")
        return
    rows = [
        (
            each.id,
            each.name,
            each.state,
            each.build_id or "",
            each.runner,
            each.cpu,
            ", ".join(each.levels),
        )
        for each in workers
    ]
    print_table(("id", "name", "state", "build", "runner", "cpu", "levels"), rows)
