"""`allwheel cpu` and `allwheel doctor`: what this machine can run and build."""

import os
from dataclasses import asdict
from typing import Any

import click

from allwheel._cli.remote_output import json_flag, plain
from allwheel._cpu.levels import ARCHS, Cpu, levels_of, this_cpu
from allwheel._errors import InputError

_COLOURS = {"ok": "green", "warning": "yellow", "problem": "red", "skipped": None}


@click.command(
    epilog="""\b
Examples:
  allwheel cpu
  allwheel cpu --json | jq -r .level"""
)
@json_flag
def cpu(as_json: bool) -> None:
    """Show this CPU's level, and what it lacks for the next."""
    import json

    facts = cpu_facts(this_cpu())
    if as_json:
        click.echo(json.dumps(facts, indent=2))
        return
    click.echo(f"Level: {facts['level']}\nCPU:   {facts['model']}\nRuns:  {', '.join(facts['levels'])}")
    if facts["next_level"]:
        click.echo(f"Next:  {facts['next_level']}, for which it lacks {', '.join(facts['lacks'])}")
    else:
        click.echo("Next:  none, as this is the highest level")
    if facts["ceiling"]:
        click.echo(f"ALLWHEEL_LEVEL holds imports to {facts['ceiling']} at most.")


def cpu_facts(found: Cpu) -> dict[str, Any]:
    if not found.levels:
        raise InputError(f"This CPU is {found.arch}, and there are levels only for {' and '.join(ARCHS)}.")
    above = next((level for level in levels_of(found.arch) if level not in found.levels), None)
    ceiling = os.environ.get("ALLWHEEL_LEVEL")
    return {
        "arch": found.arch,
        "model": found.model,
        "level": found.levels[-1].name,
        "levels": [level.name for level in found.levels],
        "next_level": above.name if above else None,
        "lacks": found.lacks(above) if above else [],
        "ceiling": ceiling if ceiling in [level.name for level in levels_of(found.arch)] else None,
    }


@click.command(
    epilog="""\b
Examples:
  allwheel doctor
  ALLWHEEL_URL=https://wheels.example.org allwheel doctor --json"""
)
@json_flag
def doctor(as_json: bool) -> None:
    """Check what builds need, and say how to fix each lack.

    It checks the compiler, container engine, image, emulator, ccache and service. A warning leaves the exit status 0.
    """
    import json

    from allwheel._cli.doctor import diagnose

    checks = diagnose()
    problems = {check.name for check in checks if check.state == "problem"}
    if as_json:
        click.echo(json.dumps({"ok": not problems, "checks": [asdict(check) for check in checks]}, indent=2))
    else:
        for check in checks:
            state = click.style(f"{check.state:8}", fg=_COLOURS[check.state])
            click.echo(f"{check.name:9}{state} {' '.join(plain(check.detail).split())}")
            if check.fix:
                click.echo(f"{'':18}Fix: {check.fix}")
    if problems:
        raise click.exceptions.Exit(3 if problems & {"engine", "service"} else 1)


COMMANDS: list[click.Command] = [cpu, doctor]
