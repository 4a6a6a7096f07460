"""Waits for a farm's build to end, and saves its wheels."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from allwheel._cli.farm import printing
from allwheel._cli.flags import Command, json_flag, output_flag, verbose_flag
from allwheel._cli.output import print_json, say, show
from allwheel._cli.progress import print_summary, show_progress
from allwheel._driver.protocol import Event
from allwheel._errors import AllwheelError, InputError

if TYPE_CHECKING:
    from allwheel._api.builds import Build, JobEvent, JobStatus
    from allwheel._client.client import Client
    from allwheel._source.packing.contents import Contents


def waiting_flags(command: Command) -> Command:
    """Adds the flags of a command that starts a build on a farm."""
    wait = click.option(
        "--wait",
        is_flag=True,
        help="Show progress until the build ends. Exit with 1 unless it succeeds.",
    )
    output = output_flag(help="Wait, then download the wheels and reports to this folder.")
    return wait(output(verbose_flag(json_flag(command))))


def wait_as_asked(
    client: "Client",
    build: "Build",
    wait: bool,
    output: Path | None,
    verbose: bool,
    as_json: bool,
    contents: "Contents | None" = None,
) -> None:
    """Does what the `waiting_flags` ask for. `contents` is what was sent of a folder."""
    from allwheel._source.packing.listing import advice_on_failure

    if not (wait or output):
        print_json(build) if as_json else show(printing.headline(build))
        return
    say(printing.headline(build))
    build = watch(client, build, verbose)
    if as_json:
        print_json(build)
    if build.state != "succeeded":
        why = "was cancelled."
        if build.failure:
            ending = "gave no wheel" if build.is_kept_as_published else "failed"
            why = f"{ending}. {printing.describe_failure(build.failure)}"
            why += advice_on_failure(contents, why)
        raise AllwheelError(f"Build {build.id} {why}\n\nThe whole log: allwheel logs {build.id}")
    if output:
        save_wheels(client, build, output)
    if not as_json:
        if build.summary and len(build.jobs) > 1:
            show(f"\n{build.summary}")
        for job in build.jobs:
            print_summary(client.report(job.id))
        saved = f"The wheels and their reports are in {output}\n" if output else ""
        show(f"\n{saved}{_install_lines(client, build)}")


def watch(client: "Client", build: "Build", verbose: bool) -> "Build":
    """Shows the build's progress until it ends, and returns it as it ended."""
    if build.finished and not verbose:
        return build
    waits: dict[str, str | None] = {}
    with show_progress(verbose) as listener:

        def tell(job: "JobStatus", event: "Event | JobEvent") -> None:
            title = f"{job.python} {job.arch}" if len(build.jobs) > 1 else ""
            kind: Any = event.kind
            listener(Event(kind, event.stage, event.level, event.text), title)

        def on_status(latest: "Build") -> None:
            for job in latest.jobs:
                if job.waiting_for and job.waiting_for != waits.get(job.id):
                    tell(job, Event("note", "farm", text=f"Waiting for {job.waiting_for}."))
                waits[job.id] = job.waiting_for

        try:
            return client.wait(build.id, on_status=on_status, on_event=tell)
        except KeyboardInterrupt:
            say(f"\nThe build goes on. To stop it: allwheel cancel {build.id}")
            raise


def _install_lines(client: "Client", build: "Build") -> str:
    lines = client.install_lines(build)
    is_held = any(wheel.verdict == "held" for wheel in build.wheels)
    return "\n  ".join(
        [f"Install it{', although it is held,' if is_held else ''} with one of:", *lines.values()]
    )


def save_wheels(client: "Client", build: "Build", folder: Path) -> list[Path]:
    try:
        return [client.download(wheel, folder) for wheel in build.wheels]
    except OSError as error:
        raise InputError(
            f"Cannot write to {folder} ({error.strerror}). "
            f"Try another: allwheel download {build.id} -o FOLDER"
        ) from None
