"""`allwheel doctor`: prints the diagnosis, whose imports are too slow for `--help`."""

from pathlib import Path

import click

from allwheel._cli.farm.store import diagnose_store
from allwheel._cli.flags import FOLDER, json_flag
from allwheel._cli.output import plain, print_json, show

_COLOURS = {"ok": "green", "warning": "yellow", "problem": "red", "skipped": None}


@click.command(
    epilog="""\b
Examples:
  allwheel doctor
  ALLWHEEL_URL=https://wheels.example.org allwheel doctor --json
  allwheel doctor --store --data /srv/allwheel"""
)
@click.option(
    "--store",
    is_flag=True,
    help="Instead, read every file of this machine's farm and check its hash.",
)
@click.option(
    "--data",
    type=FOLDER,
    help="With --store, as for 'allwheel serve'.",
)
@json_flag
def doctor(store: bool, data: Path | None, as_json: bool) -> None:
    """Check what builds need, and say how to fix each lack.

    It checks the compiler, container engine, image, emulator, ccache and service.
    A warning leaves the exit status 0.
    """
    from allwheel._cli.diagnosis import diagnose

    if data and not store:
        raise click.UsageError("--data goes with --store.")
    checks = diagnose_store(data) if store else diagnose()
    problems = {check.name for check in checks if check.state == "problem"}
    if as_json:
        print_json({"ok": not problems, "checks": checks})
    else:
        for check in checks:
            state = click.style(f"{check.state:8}", fg=_COLOURS[check.state])
            click.echo(f"{check.name:9}{state} {' '.join(plain(check.detail).split())}")
            if check.fix:
                show(f"{'':18}Fix: {check.fix}")
    if problems:
        raise click.exceptions.Exit(3 if problems & {"engine", "service"} else 1)
