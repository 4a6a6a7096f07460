"""`allwheel cpu`: the levels that this machine can run."""

import os
from typing import Any

import click

from allwheel._cli.flags import json_flag
from allwheel._cli.output import print_json, show
from allwheel._cpu.levels import ARCHS, Cpu, levels_of, this_cpu
from allwheel._errors import InputError


@click.command(
    epilog="""\b
Examples:
  allwheel cpu
  allwheel cpu --json | jq -r .level"""
)
@json_flag
def cpu(as_json: bool) -> None:
    """Show this CPU's level, and what it lacks for the next."""
    facts = cpu_facts(this_cpu())
    if as_json:
        print_json(facts)
        return
    show(f"Level: {facts['level']}\nCPU:   {facts['model']}\nRuns:  {', '.join(facts['levels'])}")
    if facts["next_level"]:
        show(f"Next:  {facts['next_level']}, for which it lacks {', '.join(facts['lacks'])}")
    else:
        show("Next:  none, as this is the highest level")
    if facts["ceiling"]:
        show(f"ALLWHEEL_LEVEL holds imports to {facts['ceiling']} at most.")


def cpu_facts(found: Cpu) -> dict[str, Any]:
    """What `--json` prints."""
    if not found.levels:
        raise InputError(
            f"This CPU is {found.arch}, and there are levels only for {' and '.join(ARCHS)}."
        )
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
