"""`allwheel follow`: has a farm build each new release of a package."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from allwheel._cli.farm.connect import connect
from allwheel._cli.flags import json_flag, option_flags, package_options_flag, requirements_flag
from allwheel._cli.output import print_json, print_table, say, show
from allwheel._errors import AllwheelError, InputError

if TYPE_CHECKING:
    from allwheel._api.upstream import Follow, FollowedRelease


@click.command(
    epilog="""\b
Examples:
  allwheel follow hnswlib --python 3.12 --python 3.13
  allwheel follow -r requirements.txt --delay 24
  allwheel follow --list
  allwheel follow --stop hnswlib"""
)
@click.argument("requirement", metavar="[NAME]", required=False)
@requirements_flag(help="Follow a requirements or lock file's packages, except those to keep.")
@package_options_flag
@click.option(
    "--delay",
    type=click.FloatRange(0),
    metavar="HOURS",
    help="Build a release only once it is this old.",
)
@click.option(
    "--list", "wants_list", is_flag=True, help="List the followed packages and their latest builds."
)
@click.option("--stop", metavar="NAME", help="Stop following a package. Its wheels stay.")
@json_flag
@option_flags
def follow(
    requirement: str | None,
    requirements: Path | None,
    package_options: Path | None,
    delay: float | None,
    wants_list: bool,
    stop: str | None,
    as_json: bool,
    given: dict[str, Any],
) -> None:
    """Have a farm build a package's newest release from its upstream index, and each new one.

    With NAME==VERSION or -r, the pinned versions are built too.
    Build options replace the stored ones; with none given, those stay.
    A new follow with none takes those of the package's last published build.
    """
    if [requirement is not None, bool(requirements), wants_list, stop is not None].count(True) != 1:
        raise click.UsageError("Give one of NAME, -r FILE, --list and --stop NAME.")
    if package_options and not requirements:
        raise click.UsageError("--package-options goes with -r.")
    if (wants_list or stop is not None) and (given or delay is not None):
        raise click.UsageError("Build options and --delay go with NAME or -r.")
    if requirements:
        from allwheel._lockfiles.following import follow_file

        outcomes = []
        for each in follow_file(connect(), requirements, package_options, given, delay, say):
            outcomes.append(each)
            if each.follow and not as_json:
                _print_follow(each.follow)
            elif not as_json:
                show(f"{each.result.capitalize()} {each.name}: {each.reason}")
        if as_json:
            print_json({"packages": outcomes})
        refused = [each.name for each in outcomes if each.result == "failed"]
        _raise_failures(refused, [each.follow for each in outcomes if each.follow])
    elif requirement is not None:
        name, versions = _split_requirement(requirement)
        followed = connect().follow(name, given, versions, delay, say)
        print_json(followed) if as_json else _print_follow(followed)
        _raise_failures([], [followed])
    elif stop is not None:
        connect().stop_following(stop)
        say(f"{stop} is no longer followed. Its wheels stay.")
    else:
        follows = connect().follows()
        print_json(follows) if as_json else _print_list(follows)


def _split_requirement(text: str) -> tuple[str, str]:
    """Its name, and its version specifier."""
    from packaging.requirements import InvalidRequirement, Requirement

    with suppress(InvalidRequirement):
        requirement = Requirement(text)
        if not (requirement.url or requirement.marker):
            return requirement.name, str(requirement.specifier)
    raise InputError(
        "NAME must be a package's name, as in hnswlib or hnswlib==0.8.0. For a file, use -r."
    )


def _raise_failures(refused: Sequence[str], follows: Sequence["Follow"]) -> None:
    unstarted = [
        each.name
        for each in follows
        if any(one.state == "failed" and not one.build_id for one in each.releases)
    ]
    if failed := dict.fromkeys([*refused, *unstarted]):
        raise AllwheelError(
            f"No build could be started for {', '.join(failed)}. Fix the cause, and run this again."
        )


def _print_follow(followed: "Follow") -> None:
    options = (
        f"the options {', '.join(followed.options)}" if followed.options else "its own options"
    )
    delay = f", {followed.delay_hours:g} hours after each release" if followed.delay_hours else ""
    show(f"Following {followed.name} with {options}{delay}.")
    for release in followed.releases:
        build = f"build {release.build_id} " if release.build_id else ""
        show(f"  {release.version}: {build}{release.state}. {_first_line(release)}".rstrip())


def _first_line(release: "FollowedRelease") -> str:
    return release.reason.partition("\n")[0]


def _print_list(follows: Sequence["Follow"]) -> None:
    if not follows:
        show("Nothing is followed. Start with 'allwheel follow NAME'.")
        return
    rows = []
    for each in follows:
        rows += [(each.name, "", "not checked", "", each.problem)] if each.problem else []
        rows += [
            (each.name, one.version, one.state, one.build_id or "", _first_line(one))
            for one in each.notable
        ]
    print_table(("package", "release", "state", "build", "why"), rows)
