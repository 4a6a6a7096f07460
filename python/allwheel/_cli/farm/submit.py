"""`allwheel submit`: sends a project to a farm."""

import os
from pathlib import Path
from typing import Any

import click

from allwheel._cli.build import fetched, print_files
from allwheel._cli.farm.connect import connect
from allwheel._cli.farm.waiting import save_wheels, wait_as_asked, waiting_flags, watch
from allwheel._cli.flags import FileRequest, option_flags, require_linux, runner_flag, source_flags
from allwheel._cli.output import say
from allwheel._cli.progress import show_progress


@click.command(
    epilog="""\b
Examples:
  allwheel submit . --wait
  allwheel submit hnswlib==0.8.0 --python 3.12 --python 3.13 -o wheelhouse
  allwheel submit -r requirements.txt --package-options packages.toml
  ALLWHEEL_URL=https://wheels.example.org ALLWHEEL_TOKEN=... allwheel submit . --json"""
)
@source_flags
@runner_flag(
    help="With -r and --workload: where this machine measures the application. Default: container."
)
@waiting_flags
@option_flags
def submit(
    source: str | FileRequest,
    runner: str | None,
    list_files: bool,
    given: dict[str, Any],
    **waiting: Any,
) -> None:
    """Send a project, or all of a requirements file, to a farm to be built.

    SOURCE is a project's folder, .tar.gz or .zip, a C++ file, a git URL, or a requirement.
    """
    from allwheel._client.references import submit_with_references
    from allwheel._model.remarks import describe_ignored
    from allwheel._source.config.cibuildwheel_config import ignored_variables
    from allwheel._source.packing.contents import Purpose

    if list_files:
        print_files(source, given, waiting["as_json"], Purpose.UPLOAD)
        return
    if runner and not (isinstance(source, FileRequest) and given.get("workload")):
        raise click.UsageError(
            "--runner goes with -r and --workload. A farm's workers have their own runners."
        )
    # The farm never sees these, so its report cannot name them.
    ignored = ignored_variables()
    if os.environ.get("ALLWHEEL_RECIPES"):
        ignored["this machine's ALLWHEEL_RECIPES"] = (
            "a farm uses the recipes that its service was given"
        )
    for line in describe_ignored((), ignored):
        say(line)
    if isinstance(source, FileRequest):
        from allwheel._cli.requirements import rebuild_requirements
        from allwheel._lockfiles.builders import FarmBuilder

        if given.get("workload"):
            require_linux(
                "submit -r --workload",
                "It times the application on this machine, so run it on Linux.",
            )
        client, output, verbose = connect(), waiting["output"], waiting["verbose"]
        builder = FarmBuilder(
            client,
            say,
            wait=lambda build: watch(client, build, verbose),
            on_built=lambda build: output and save_wheels(client, build, output),
            # The packages come from an index, so they run on the host only on request.
            runner="host" if runner == "host" else "container",
            progress=lambda: show_progress(verbose),
        )
        rebuild_requirements(source, given, builder, waiting["as_json"])
        return
    client = connect()
    with fetched(source, given, client.archs, Purpose.UPLOAD) as got:
        if os.path.lexists(source):
            build = client.submit(got.archive, got.options, origin=got.origin)
        else:
            build = submit_with_references(
                client, Path(got.archive), got.options, got.published, got.origin
            )
    wait_as_asked(client, build, contents=got.contents, **waiting)
