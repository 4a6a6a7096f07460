"""`allwheel check`: is this wheel portable?"""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from allwheel._cli.flags import (
    FILE,
    json_flag,
    option_flags,
    require_linux,
    runner_flag,
    verbose_flag,
)
from allwheel._cli.output import print_json, show
from allwheel._cli.progress import show_progress

if TYPE_CHECKING:
    from allwheel._pipeline.check import CheckReport


@click.command(
    epilog="""\b
Examples:
  allwheel check dist/fast-1.0-cp312-cp312-manylinux_2_28_x86_64.whl
  allwheel check fast.whl --test-requires pytest --test-command 'pytest --pyargs fast'"""
)
@click.argument("wheel", type=FILE)
@runner_flag(
    default="auto",
    help="Where the wheel's code runs. auto takes a container, and with no engine it only audits.",
)
@json_flag
@verbose_flag
@partial(option_flags, keys=["test-command", "test-requires", "test-sources", "accept"])
def check(wheel: Path, runner: str, as_json: bool, verbose: bool, given: dict[str, Any]) -> None:
    """Say whether any wheel is portable: audit its instructions, and run it on emulated old CPUs.

    This runs the wheel's code. The exit status is 1 unless the wheel is shown to be portable.
    """
    from allwheel._model.options import Options
    from allwheel._pipeline.check import check_wheel

    require_linux("check")
    with show_progress(verbose) as listener:
        report = check_wheel(wheel, Options.from_json(given), runner, listener)
    print_json(report) if as_json else _print_report(report)
    raise click.exceptions.Exit(0 if report.verdict == "portable" else 1)


def _print_report(report: "CheckReport") -> None:
    for run in report.runs:
        show(f"{run.cpu} ({run.level}): {run.outcome}{run.note and f', {run.note}'}")
    for each in report.audit:
        uses = "; ".join(map(": ".join, each.features_above_level.items()))
        guard = "a CPU check" if each.checks_cpu else "no CPU check"
        show(f"{each.file} goes above {each.level}, with {guard}. {uses}")
    if report.not_run:
        show(f"Only audited: the wheel was not installed, imported or tested. {report.not_run}")
    else:
        lowest = (report.lowest_cpu or "none") if report.runs else "not emulated"
        show(f"Lowest CPU that it ran on: {lowest}")
    show(f"{report.wheel}: {report.verdict}. {report.reason}")
