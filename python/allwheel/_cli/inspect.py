"""`allwheel inspect`: which of our wheels an environment holds, or a process runs."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from allwheel._cli.farm.connect import connect
from allwheel._cli.flags import json_flag, require_linux, requirements_flag
from allwheel._cli.output import print_json, print_table, show
from allwheel._errors import AllwheelError

if TYPE_CHECKING:
    from allwheel._installed.inspection import Inspection, OurWheel


@click.command(
    epilog="""\b
Examples:
  allwheel inspect --python /srv/app/.venv/bin/python
  allwheel inspect -r requirements.allwheel.txt
  allwheel inspect --farm
  allwheel inspect --pid 4242 --json"""
)
@click.option(
    "--python",
    metavar="EXE",
    help=(
        "The environment's interpreter or folder.  "
        "[default: the active virtual environment, or Allwheel's own]"
    ),
)
@click.option(
    "--pid",
    type=click.IntRange(min=1),
    metavar="N",
    help="Show what this running process has loaded.",
)
@requirements_flag(
    help=(
        "Compare with this copy of a requirements or lock file, or with this file's copy. "
        "Exit with 1 if they differ."
    ),
)
@click.option(
    "--farm",
    is_flag=True,
    help="Ask the farm about each wheel. Exit with 1 if one is recalled or yanked.",
)
@json_flag
def inspect(
    python: str | None, pid: int | None, requirements: Path | None, farm: bool, as_json: bool
) -> None:
    """Show which packages are our wheels, and at which level they run. None of them is imported."""
    from allwheel._installed.inspection import (
        inspect_environment,
        inspect_process,
        with_index_state,
    )

    require_linux("inspect", "Run it on the machine that has the wheels.")
    if pid and python:
        raise click.UsageError("Give either --python or --pid.")
    found = inspect_process(pid, requirements) if pid else inspect_environment(python, requirements)
    if farm:
        client = connect()
        found.packages = [with_index_state(each, client) for each in found.packages]
    if as_json:
        print_json(found)
    else:
        _print_wheels(found)
        _print_differences(found)
    withdrawn = ("recalled", "yanked", "upstream_yanked")
    if names := " ".join(each.name for each in found.packages if each.index_state in withdrawn):
        raise AllwheelError(
            f"Recalled or yanked: {names}. To roll back, uninstall each, install your requirements"
            " again, and restart. If the farm no longer offers that version, pin another first."
        )
    if found.differences:
        names = ", ".join(dict.fromkeys(each.name for each in found.differences))
        raise AllwheelError(
            f"Not as in {found.copy}: {names}. Install it with --force-reinstall, then restart."
        )


def _print_wheels(found: "Inspection") -> None:
    subject = f"Process {found.pid}" if found.pid else f"The environment of {found.python}"
    if not found.packages:
        show(f"{subject} has none of our wheels.")
        return
    show(f"{subject} has these of our wheels:")
    rows = [
        (each.name, each.version, each.build_tag or "", ", ".join(each.levels), _use(each))
        for each in found.packages
    ]
    print_table(
        ("package", "version", "build", "levels", "loaded" if found.pid else "this CPU picks"), rows
    )
    for each in found.packages:
        if each.index_state:
            state = each.index_state.replace("_", " ")
            show(f"{each.name} on the farm: {state}. {each.index_reason}".rstrip())
    if found.ceiling:
        setting = f"was {found.ceiling} at its start" if found.pid else f"is {found.ceiling}"
        show(f"ALLWHEEL_LEVEL {setting}.")
    if any(len(each.possible_levels) > 1 for each in found.packages):
        show("Those levels share the files that it has loaded, so they run the same code.")


def _use(wheel: "OurWheel") -> str:
    if wheel.state == "replaced":
        return "files from before this install; restart it"
    if wheel.state == "not loaded":
        return "not loaded"
    others = [level for level in wheel.possible_levels if level != wheel.level]
    if wheel.level and others:
        return f"probably {wheel.level}, or else {', '.join(others)}"
    return wheel.level or (
        "several levels at once" if wheel.state == "loaded" else "none, so the import fails"
    )


def _print_differences(found: "Inspection") -> None:
    if found.differences:
        show()
        print_table(
            ("differs", "in the copy", "here"),
            [(each.name, each.wanted, each.found) for each in found.differences],
        )
    elif found.copy:
        show(f"Every package of {found.copy} is installed as it says.")
