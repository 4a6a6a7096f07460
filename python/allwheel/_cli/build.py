"""`allwheel build`: the whole job on this machine, with no server."""

from pathlib import Path
from typing import Any

import click

from allwheel._cli.flags import option_flags
from allwheel._cli.progress import print_summary, show_progress


@click.command(
    epilog="""\b
Examples:
  allwheel build .
  allwheel build hnswlib-0.8.0.tar.gz --python 3.12 --python 3.13
  allwheel build . --test-requires pytest --test-sources tests --test-command 'pytest tests'"""
)
@click.argument("source")
@click.option(
    "-o",
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    default="wheelhouse",
    show_default=True,
    help="Folder for the wheels and their reports.",
)
@click.option(
    "--runner",
    type=click.Choice(["auto", "host", "container"]),
    default="auto",
    show_default=True,
    help="Where to build. auto takes a container if Docker or Podman answers.",
)
@click.option("-v", "--verbose", is_flag=True, help="Show the build's and the tests' output.")
@option_flags
def build(source: str, output: Path, runner: str, verbose: bool, given: dict[str, Any]) -> None:
    """Build and test a wheel that holds every CPU level.

    SOURCE is a project's folder, .tar.gz or .zip.
    """
    from allwheel._local_build import build_locally

    with show_progress(verbose) as listener:
        reports = build_locally(source, given, runner, output, listener)
    for report in reports:
        print_summary(report)
    click.echo(f"\nThe wheels and their reports are in {output}")


COMMANDS: list[click.Command] = [build]
