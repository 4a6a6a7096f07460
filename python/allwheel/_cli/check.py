"""`allwheel check`: is this wheel portable?"""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from allwheel._cli.output import plain
from allwheel._cli.progress import show_progress
from allwheel._cli.systems import require_linux

if TYPE_CHECKING:
    from allwheel._pipeline.check import CheckReport


@click.command(
    epilog="""\b
Examples:
  allwheel check dist/fast-1.0-cp312-cp312-manylinux_2_28_x86_64.whl
  allwheel check fast.whl --test-requires pytest --test-sources tests --test-command 'pytest tests'"""
)
@click.argument("wheel", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "--test-command",
    default="",
    metavar="COMMAND",
    help="Shell command that tests the installed wheel.",
)
@click.option(
    "--test-requires", multiple=True, help="Requirement to install for the tests. Can be repeated."
)
@click.option(
    "--test-sources",
    multiple=True,
    help="File or folder to copy to where the tests run. Can be repeated.",
)
@click.option(
    "--accept", multiple=True, help="Finding to let pass, as CODE or CODE:PATTERN. Can be repeated."
)
@click.option(
    "--runner",
    type=click.Choice(["auto", "host", "container"]),
    default="auto",
    show_default=True,
    help=(
        "Where the wheel's code runs. auto takes a container, and only audits if no engine answers."
    ),
)
@click.option("--json", "as_json", is_flag=True, help="Print the verdict and its evidence as JSON.")
@click.option("-v", "--verbose", is_flag=True, help="Show the tests' output.")
def check(
    wheel: Path, runner: str, as_json: bool, verbose: bool, **given: str | tuple[str, ...]
) -> None:
    """Say whether any wheel is portable: audit its instructions, and run it on emulated old CPUs.

    This runs the wheel's code. The exit status is 1 unless the wheel is shown to be portable.
    """
    from allwheel._model.options import Options, check_given, key_of
    from allwheel._pipeline.check import check_wheel

    require_linux("check")
    options = Options.from_json(check_given({key_of(name): value for name, value in given.items()}))
    with show_progress(verbose) as listener:
        report = check_wheel(wheel, options, runner, listener)
    if as_json:
        click.echo(report.model_dump_json(indent=2))
    else:
        click.echo(plain("\n".join(_lines(report))))
    raise click.exceptions.Exit(0 if report.verdict == "portable" else 1)


def _lines(report: "CheckReport") -> Iterator[str]:
    for run in report.runs:
        yield f"{run.cpu} ({run.level}): {run.outcome}{f', {run.note}' if run.note else ''}"
    for each in report.audit:
        uses = "; ".join(
            f"{feature}: {example}" for feature, example in each.features_above_level.items()
        )
        yield (
            f"{each.file} goes above {each.level}, {'with a' if each.checks_cpu else 'with no'} CPU"
            f" check. {uses}"
        )
    if report.not_run:
        yield f"Only audited: the wheel was not installed, imported or tested. {report.not_run}"
    else:
        yield (
            "Lowest CPU that it ran on:"
            f" {report.lowest_cpu or 'none' if report.runs else 'not emulated'}"
        )
    yield f"{report.wheel}: {report.verdict}. {report.reason}"


COMMANDS: list[click.Command] = [check]
