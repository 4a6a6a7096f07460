"""The commands that use a farm. They find it through ALLWHEEL_URL and ALLWHEEL_TOKEN."""

import itertools
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from allwheel._cli import remote_output as show
from allwheel._cli.build import fetched
from allwheel._cli.flags import complete_path, option_flags
from allwheel._cli.progress import print_summary, show_progress
from allwheel._cpu.levels import ARCHS
from allwheel._errors import AllwheelError, InputError
from allwheel._model.events import Event

if TYPE_CHECKING:
    from allwheel._client.client import Client
    from allwheel._client.resources import Build, JobEvent, JobStatus, State, Wheel

_FOLDER = click.Path(file_okay=False, path_type=Path)
_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_build_argument = click.argument("build_id", metavar="BUILD")


def waiting_flags(command: Callable[..., None]) -> Callable[..., None]:
    for flag in (
        show.json_flag,
        click.option("-v", "--verbose", is_flag=True, help="While waiting, show the build's and the tests' output."),
        click.option("-o", "--output", type=_FOLDER, help="Wait, then download the wheels and reports to this folder."),
        click.option(
            "--wait", is_flag=True, help="Show progress until the build ends. Exit with 1 unless it succeeds."
        ),
    ):
        command = flag(command)
    return command


def connect() -> "Client":
    from allwheel._client.client import Client

    return click.get_current_context().with_resource(Client())


@click.command(
    epilog="""\b
Examples:
  allwheel submit . --wait
  allwheel submit hnswlib==0.8.0 --python 3.12 --python 3.13 -o wheelhouse
  allwheel submit -r requirements.txt --package-options packages.toml
  ALLWHEEL_URL=https://wheels.example.org ALLWHEEL_TOKEN=... allwheel submit . --json"""
)
@click.argument("source", required=False, shell_complete=complete_path)
@click.option(
    "-r",
    "--requirements",
    type=_FILE,
    help="Rebuild a requirements file or pylock.toml, wait, and write a copy beside it that installs our wheels.",
)
@click.option("--package-options", type=_FILE, help="With -r: a TOML file with a table of options for each package.")
@waiting_flags
@option_flags
def submit(
    source: str | None, requirements: Path | None, package_options: Path | None, given: dict[str, Any], **waiting: Any
) -> None:
    """Send a project, or all of a requirements file, to a farm to be built.

    SOURCE is a project's folder, .tar.gz or .zip, a git URL, or a requirement.
    """
    if requirements and source is None:
        from allwheel._cli.requirements import submit_requirements

        del waiting["wait"]
        submit_requirements(connect(), requirements, package_options, given, **waiting)
        return
    if source is None or requirements or package_options:
        raise click.UsageError("Give either SOURCE or -r FILE. --package-options goes with -r.")
    client = connect()
    with fetched(source, given, lambda: archs_of_workers(client)) as (archive, options):
        build = client.submit(archive, options)
    follow_up(client, build, **waiting)


def archs_of_workers(client: "Client") -> list[str]:
    from allwheel._client.resources import Page, Worker

    workers = client._connection.ask(Page[Worker], "GET", "/api/v1/workers").items
    return sorted({worker.arch for worker in workers if worker.state != "retired"}) or list(ARCHS)


def follow_up(client: "Client", build: "Build", wait: bool, output: Path | None, verbose: bool, as_json: bool) -> None:
    """Does what the `waiting_flags` ask for."""
    if not (wait or output):
        show.print_json(build) if as_json else show.print_headline(build)
        return
    show.print_headline(build, err=True)
    build = watch(client, build, verbose)
    if as_json:
        show.print_json(build)
    if build.state != "succeeded":
        why = f"failed. {show.describe_failure(build.failure)}" if build.failure else "was cancelled."
        raise AllwheelError(f"Build {build.id} {why}\n\nThe whole log: allwheel logs {build.id}")
    if output:
        save_wheels(client, build, output)
    if not as_json:
        _print_summaries(client, build)
        saved = f"The wheels and their reports are in {output}\n" if output else ""
        click.echo(f"\n{saved}{_pip_line(client, build)}")


def watch(client: "Client", build: "Build", verbose: bool) -> "Build":
    if build.finished and not verbose:
        return build
    waits: dict[str, str | None] = {}
    with show_progress(verbose) as listener:

        def tell(job: "JobStatus", kind: Any, stage: str, level: str | None, text: str) -> None:
            named: Any = f"{job.python} {job.arch} {stage}" if len(build.jobs) > 1 else stage
            listener(Event(kind, named, level, show.plain(text)))

        def on_status(latest: "Build") -> None:
            for job in latest.jobs:
                if job.waiting_for and job.waiting_for != waits.get(job.id):
                    tell(job, "note", "farm", None, f"Waiting for {job.waiting_for}.")
                waits[job.id] = job.waiting_for

        def on_event(job: "JobStatus", event: "JobEvent") -> None:
            tell(job, event.kind, event.stage, event.level, event.text)

        try:
            return client.wait(build.id, on_status=on_status, on_event=on_event)
        except KeyboardInterrupt:
            click.echo(f"\nThe build goes on. To stop it: allwheel cancel {build.id}", err=True)
            raise


def _print_summaries(client: "Client", build: "Build") -> None:
    from allwheel._model.report import Report

    for job in build.jobs:
        if job.tests_only:
            click.echo(f"\nThe abi3 wheel passed on Python {job.python} ({job.arch}) too.")
        else:
            print_summary(client._connection.ask(Report, "GET", f"/api/v1/jobs/{job.id}/report"))


def _pip_line(client: "Client", build: "Build") -> str:
    from allwheel._client.client import path_part
    from allwheel._client.pip_line import has_dependencies, pip_line

    metadata = client._connection.send("GET", f"/files/{path_part(build.wheels[0].filename)}.metadata")
    farm_url = build.url.removesuffix(f"/builds/{build.id}")
    return pip_line(farm_url, f"{build.project}=={build.version}", with_dependencies=has_dependencies(metadata))


def save_wheels(client: "Client", build: "Build", folder: Path) -> list[Path]:
    try:
        return [client.download(wheel, folder) for wheel in build.wheels]
    except OSError as error:
        raise InputError(
            f"Cannot write to {folder} ({error.strerror}). Try another: allwheel download {build.id} -o FOLDER"
        ) from None


@click.command(
    epilog="""\b
Examples:
  allwheel status
  allwheel status 42 --json
  allwheel status --project hnswlib --state failed
  allwheel status --workers"""
)
@click.argument("build_id", metavar="[BUILD]", required=False)
@click.option("--project", help="List only this project's builds.")
@click.option(
    "--state",
    type=click.Choice(["queued", "running", "succeeded", "failed", "cancelled"]),
    help="List only builds in this state.",
)
@click.option("--limit", type=click.IntRange(min=1), default=20, show_default=True, help="The most builds to list.")
@click.option("--workers", is_flag=True, help="List the workers instead.")
@show.json_flag
def status(
    build_id: str | None, project: str | None, state: "State | None", limit: int, workers: bool, as_json: bool
) -> None:
    """Show a build, the latest builds, or the workers."""
    from allwheel._client.resources import Page, Worker

    client = connect()
    if workers:
        listed = client._connection.ask(Page[Worker], "GET", "/api/v1/workers").items
        show.print_json(listed) if as_json else show.print_workers(listed)
    elif build_id is not None:
        build = client.build(build_id)
        show.print_json(build) if as_json else show.print_build(build)
    else:
        builds = list(itertools.islice(client.builds(project=project, state=state), limit))
        show.print_json(builds) if as_json else show.print_builds(builds)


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
    import json

    from allwheel._cpu.levels import level_named

    client = connect()
    build = client.build(build_id)
    jobs = [job for job in build.jobs if python in (None, job.python)]
    if not jobs:
        raise InputError(f"Build {build.id} has no job for Python {python}. See 'allwheel status {build.id}'.")
    levels = (None, level_named(level).name) if level else ()

    def print_event(job: "JobStatus", event: "JobEvent") -> None:
        if python not in (None, job.python) or (levels and event.level not in levels):
            return
        if as_json:
            click.echo(json.dumps({"job_id": job.id, **event.model_dump(mode="json")}))
        else:
            click.echo(show.plain(f"{job.python} {job.arch} {event}" if len(jobs) > 1 else event))

    if follow:
        client.wait(build.id, on_event=print_event)
        return
    for job in jobs:
        for event in client.events(job.id):
            print_event(job, event)


@click.command(epilog="Example: allwheel download 42 -o dist")
@_build_argument
@click.option("-o", "--output", type=_FOLDER, default="wheelhouse", show_default=True, help="Folder for the files.")
@click.option("--json", "as_json", is_flag=True, help="Print the wheels' paths as a JSON list.")
def download(build_id: str, output: Path, as_json: bool) -> None:
    """Download a build's wheels and reports."""
    import json

    client = connect()
    build = client.build(build_id)
    if not build.wheels:
        raise AllwheelError(
            f"Build {build.id} has no wheels, as it is {build.state}. See 'allwheel status {build.id}'."
        )
    paths = [str(path) for path in save_wheels(client, build, output)]
    click.echo(json.dumps(paths) if as_json else "\n".join(paths))


@click.command(epilog="Example: allwheel cancel 42")
@_build_argument
@show.json_flag
def cancel(build_id: str, as_json: bool) -> None:
    """Stop a queued or running build."""
    build = connect().cancel(build_id)
    show.print_json(build) if as_json else show.print_headline(build)


@click.command(epilog="Example: allwheel retry 42 --wait")
@_build_argument
@waiting_flags
def retry(build_id: str, **waiting: Any) -> None:
    """Start a new build from a finished one's source and options."""
    client = connect()
    follow_up(client, client.retry(build_id), **waiting)


@click.command(
    epilog="""\b
Examples:
  allwheel yank hnswlib==0.8.0 --reason 'wrong results'
  allwheel yank hnswlib-0.8.0-42-cp312-cp312-manylinux_2_28_x86_64.whl
  allwheel yank 42 --undo"""
)
@click.argument("target")
@click.option("--reason", default="", help="Installers show it to whoever pins the version.")
@click.option("--undo", is_flag=True, help="Offer the wheels again.")
@show.json_flag
def yank(target: str, reason: str, undo: bool, as_json: bool) -> None:
    """Make installers skip wheels, unless their version is pinned.

    TARGET is NAME==VERSION, a wheel's file name, or a build. The files stay.
    """
    client = connect()
    names = [target] if target.endswith(".whl") else [wheel.filename for wheel in _wheels_of(client, target)]
    if not names:
        raise InputError(f"{target} has no published wheel. See 'allwheel status'.")
    wheels = [client.unyank(name) if undo else client.yank(name, reason) for name in names]
    if as_json:
        show.print_json(wheels)
    else:
        click.echo("\n".join(f"{'Restored' if undo else 'Yanked'} {wheel.filename}" for wheel in wheels))


def _wheels_of(client: "Client", target: str) -> "list[Wheel]":
    from packaging.utils import canonicalize_version

    if target.isdigit():
        return client.build(target).wheels
    name, _, version = (part.strip() for part in target.partition("=="))
    if not version:
        raise InputError(f"Say which wheels to yank: {name}==VERSION, a wheel's file name, or a build's number.")
    wanted = canonicalize_version(version)
    return [wheel for wheel in client.wheels(name) if canonicalize_version(wheel.version) == wanted]


COMMANDS: list[click.Command] = [submit, status, logs, download, cancel, retry, yank]
