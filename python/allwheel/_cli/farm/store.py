"""`allwheel store`, and the part of `allwheel doctor` that reads a farm's store."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from allwheel._cli.farm.serve import farm_extra
from allwheel._cli.output import say, show

if TYPE_CHECKING:
    from allwheel._cli.diagnosis import Check


@click.group(
    epilog="""\b
Examples:
  allwheel store copy /srv/allwheel/store s3://wheels/farm"""
)
def store() -> None:
    """Move, back up or mend a farm's files."""


@store.command(
    epilog="""\b
Examples:
  allwheel store copy /srv/allwheel/store s3://wheels/farm
  allwheel store copy --quick s3://wheels/farm backup/store"""
)
@click.argument("source")
@click.argument("target")
@click.option(
    "--quick", is_flag=True, help="Trust a file that the target already has at the right size."
)
def copy(source: str, target: str, quick: bool) -> None:
    """Copy a farm's files between folders and buckets, checking every hash.

    It replaces damaged files in the target and deletes nothing,
    so it can be run again, and beside a running service.
    """
    with farm_extra():
        from allwheel_service.store import commands

    done = commands.copy(source, target, quick=quick)
    show(
        f"Files copied: {done.counts['copied']:,} ({done.size:,} bytes). "
        f"Already there: {done.counts['present']:,}."
    )
    for key in done.damaged:
        say(f"Not copied, as it is damaged in the source: {key}")
    if done.damaged:
        say("Copy from a backup too. 'allwheel doctor --store' says what each file is.")
    for key, cause in done.failed.items():
        say(f"Not copied: {key}. {cause}")
    if done.damaged or done.failed:
        raise click.exceptions.Exit(1)


def diagnose_store(data: Path | None) -> "list[Check]":
    from allwheel._cli.diagnosis import Check

    with farm_extra():
        from allwheel_service.store import commands

    found = commands.check(data)
    read = f"Read {found.files:,} files ({found.size:,} bytes) in {found.place}."
    checks = [Check("store", "problem", each) for each in (*found.lost, *found.unread)]
    checks += [
        Check("store", "warning", f"{key} is damaged, but nothing needs it now.")
        for key in found.spare_damage
    ]
    if found.lost:
        fix = (
            f"Run 'allwheel store copy BACKUP {found.place}'. "
            "A wheel that no backup has must be yanked and built again."
        )
        total = Check(
            "store", "problem", f"{read} Needed, and missing or damaged: {len(found.lost):,}.", fix
        )
    elif found.unread:
        fix = "Mend the store's server or its permissions, and run this again."
        total = Check("store", "problem", f"{read} Not read: {len(found.unread):,}.", fix)
    else:
        total = Check(
            "store", "ok", f"{read} Every file that the farm needs is there, with its hash."
        )
    return [*checks, total]
