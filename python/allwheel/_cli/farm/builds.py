"""The commands that show or change a farm's builds and wheels."""

import json
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from allwheel._cli.farm import printing
from allwheel._cli.farm.connect import connect
from allwheel._cli.farm.waiting import save_wheels, wait_as_asked, waiting_flags
from allwheel._cli.flags import json_flag, option_flags, output_flag
from allwheel._cli.output import print_json, show
from allwheel._errors import AllwheelError, InputError

if TYPE_CHECKING:
    from allwheel._api.builds import JobEvent, JobStatus, State
    from allwheel._client.client import Client

_build_argument = click.argument("build_id", metavar="BUILD")


@click.command(
    epilog="""\b
Examples:
  allwheel status
  allwheel status 42 --json
  allwheel status --project hnswlib --state failed
  allwheel status --workers"""
)
@click.argument("build_id", metavar="[BUILD]", required=False)
@click.option("--project", help="List only this project's builds, and say what installers get.")
@click.option(
    "--state",
    type=click.Choice(["queued", "running", "succeeded", "failed", "cancelled"]),
    help="List only builds in this state.",
)
@click.option(
    "--limit",
    type=click.IntRange(min=1),
    default=20,
    show_default=True,
    help="The most builds to list.",
)
@click.option(
    "--workers", is_flag=True, help="List the workers, and the builds that wait for them."
)
@json_flag
def status(
    build_id: str | None,
    project: str | None,
    state: "State | None",
    limit: int,
    workers: bool,
    as_json: bool,
) -> None:
    """Show a build, the latest builds, or the workers."""
    client = connect()
    if workers and as_json:
        print_json(client.workers())
    elif workers:
        printing.print_workers(client.workers(), list(islice(client.builds(state="queued"), limit)))
    elif build_id is not None:
        build = client.build(build_id)
        print_json(build) if as_json else printing.print_build(build, client.reports(build))
        if build.project and build.wheels and not as_json:
            printing.print_choices(client, build.project, build.version)
    else:
        builds = list(islice(client.builds(project=project, state=state), limit))
        print_json(builds) if as_json else printing.print_builds(builds)
        if project and builds and not as_json:
            printing.print_choices(client, project)


@click.command(
    epilog="""\b
Examples:
  allwheel logs 42
  allwheel logs 42 --follow --python 3.12 --level x86_64_v3"""
)
@_build_argument
@click.option("-f", "--follow", is_flag=True, help="Go on until the build ends.")
@click.option("--python", help="Only the jobs for this Python.")
@click.option("--level", help="Only this level's lines, and those that all levels share.")
@click.option("--json", "as_json", is_flag=True, help="Print each event as a line of JSON.")
def logs(build_id: str, follow: bool, python: str | None, level: str | None, as_json: bool) -> None:
    """Print a build's log."""
    from allwheel._cpu.levels import level_named

    client = connect()
    build = client.build(build_id)
    jobs = [job for job in build.jobs if python in (None, job.python)]
    if not jobs:
        raise InputError(
            f"Build {build.id} has no job for Python {python}. See 'allwheel status {build.id}'."
        )
    level = level and level_named(level).name

    def print_event(job: "JobStatus", event: "JobEvent") -> None:
        if python not in (None, job.python) or (level and event.level not in (None, level)):
            return
        if as_json:
            click.echo(json.dumps({"job_id": job.id, **event.model_dump(mode="json")}))
        else:
            show(f"{job.python} {job.arch} {event}" if len(jobs) > 1 else event)

    if follow and not build.output_withheld:
        client.wait(build.id, on_event=print_event)
        return
    for job in jobs:
        for event in client.events(job.id):
            print_event(job, event)


@click.command(epilog="Example: allwheel download 42 -o dist")
@_build_argument
@output_flag(default="wheelhouse", help="Folder for the files.")
@click.option("--json", "as_json", is_flag=True, help="Print the wheels' paths as a JSON list.")
def download(build_id: str, output: Path, as_json: bool) -> None:
    """Download a build's wheels and reports."""
    client = connect()
    build = client.build(build_id)
    if not build.wheels:
        raise AllwheelError(
            f"Build {build.id} has no wheels, as it is {build.state}. "
            f"See 'allwheel status {build.id}'."
        )
    paths = [str(path) for path in save_wheels(client, build, output)]
    click.echo(json.dumps(paths) if as_json else "\n".join(paths))


@click.command(epilog="Example: allwheel cancel 42")
@_build_argument
@json_flag
def cancel(build_id: str, as_json: bool) -> None:
    """Stop a queued or running build."""
    build = connect().cancel(build_id)
    print_json(build) if as_json else show(printing.headline(build))


@click.command(
    epilog="""\b
Examples:
  allwheel retry 42 --wait
  allwheel retry 42 --test-command 'pytest {project}/tests'"""
)
@_build_argument
@waiting_flags
@option_flags
def retry(build_id: str, given: dict[str, Any], **waiting: Any) -> None:
    """Start a new build from a finished one's source and options.

    An option given here replaces that build's.
    """
    client = connect()
    wait_as_asked(client, client.retry(build_id, given), **waiting)


@click.command(
    epilog="""\b
Examples:
  allwheel yank hnswlib==0.8.0 --reason 'wrong results'
  allwheel yank hnswlib-0.8.0-42r9fa31c-cp312-cp312-manylinux_2_28_x86_64.whl
  allwheel yank 42 --undo"""
)
@click.argument("target")
@click.option("--reason", default="", help="Installers show it to whoever pins the version.")
@click.option("--undo", is_flag=True, help="Offer the wheels again.")
@json_flag
def yank(target: str, reason: str, undo: bool, as_json: bool) -> None:
    """Make installers skip wheels, unless their version is pinned.

    TARGET is NAME==VERSION, which takes in its local versions, a wheel's file name, or a build.
    The files stay.
    """
    client = connect()
    name, _, version = (part.strip() for part in target.partition("=="))
    if version:
        wheels = client.yank_version(name, version, None if undo else reason)
    elif names := _wheel_names(client, target):
        wheels = [client.unyank(each) if undo else client.yank(each, reason) for each in names]
    else:
        raise InputError(
            f"{target} names no published wheel. Give NAME==VERSION, a wheel's file name, or the"
            " number of a build that has succeeded."
        )
    if as_json:
        print_json(wheels)
        return
    for wheel in wheels:
        if undo and wheel.yanked:
            show(f"Still yanked by its own name: {wheel.filename}")
        else:
            show(f"{'Restored' if undo else 'Yanked'} {wheel.filename}")


@click.command(
    epilog="""\b
Examples:
  allwheel restore hnswlib
  allwheel restore 42"""
)
@click.argument("target")
@json_flag
def restore(target: str, as_json: bool) -> None:
    """Offer recalled wheels again. Needs an admin token.

    The farm recalls a wheel when the upstream withdraws what it was built from. TARGET is NAME,
    NAME==VERSION, a wheel's file name, or a build.
    """
    from allwheel._api.versions import pinned

    client = connect()
    name, _, version = (part.strip() for part in target.partition("=="))
    names = _wheel_names(client, target) or [
        wheel.filename
        for wheel in client.wheels(name)
        if not version or wheel.version in pinned(version)
    ]
    wheels = [wheel for wheel in map(client.restore, names) if wheel.is_restored]
    if not wheels:
        raise InputError(f"{target} has no recalled wheel. To undo a yank, use 'yank --undo'.")
    if as_json:
        print_json(wheels)
        return
    for wheel in wheels:
        show(f"Restored {wheel.filename} despite this: {wheel.recall_reason}")


def _wheel_names(client: "Client", target: str) -> list[str]:
    """The wheels that a file's name or a build's number stands for. Empty for other text."""
    if target.isdigit():
        return [wheel.filename for wheel in client.build(target).wheels]
    return [target] if target.endswith(".whl") else []
