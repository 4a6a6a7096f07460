"""`allwheel plan`: which packages of a requirements file are worth building?"""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from allwheel._cli.flags import (
    json_flag,
    option_flags,
    package_options_flag,
    require_linux,
    requirements_flag,
    runner_flag,
    verbose_flag,
)
from allwheel._cli.output import print_json, print_table, say, show
from allwheel._cli.progress import show_progress
from allwheel._errors import AllwheelError

if TYPE_CHECKING:
    from allwheel._lockfiles.advising import AdvisedPackage


class _RememberingCommand(click.Command):
    """A command that keeps its arguments as they were typed, in the context's `obj`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.obj = list(args)
        return super().parse_args(ctx, args)


@click.command(
    cls=_RememberingCommand,
    epilog="""\b
Examples:
  allwheel plan -r requirements.txt --python 3.12
  allwheel plan -r uv.lock --benchmark-command pytest --benchmark-requires pytest --json""",
)
@requirements_flag(required=True, help="A requirements file, pylock.toml, uv.lock or poetry.lock.")
@package_options_flag
@runner_flag(help="Where benchmark-command runs. Only 'host' runs it outside a container.")
@verbose_flag
@json_flag
@option_flags
def plan(
    requirements: Path,
    package_options: Path | None,
    runner: str | None,
    verbose: bool,
    as_json: bool,
    given: dict[str, Any],
) -> None:
    """Advise for each package of a file whether to build it, measure it or keep it as published.

    This only reads the published wheels and sources. With --benchmark-command, it also installs
    the packages and finds each one's share of the CPU time. The workload is then the current
    folder, unless --workload names another.
    """
    require_linux("plan")
    from allwheel._lockfiles.advising import advise_file

    arguments = [each for each in click.get_current_context().obj if each != "--json"]
    if given.get("benchmark-command") and not given.get("workload"):
        given["workload"] = "."
        arguments += ["--workload", "."]
    # Code from an index runs on the host only on request.
    place = "host" if runner == "host" else "container"
    packages = advise_file(
        requirements, package_options, given, place, lambda: show_progress(verbose), say
    )
    command = None
    if any(each.advice != "keep" for each in packages):
        command = shlex.join(["allwheel", "build", *arguments])
    if as_json:
        print_json({"packages": packages, "next": command})
    else:
        _print_plan(packages, command)
    if failed := [each.name for each in packages if each.code == "failed"]:
        raise AllwheelError(f"Could not read {', '.join(failed)}. Fix that, and run this again.")


def _print_plan(packages: list["AdvisedPackage"], command: str | None) -> None:
    from allwheel._advice.rules import ACTIONS

    is_timed, rows = packages[0].share is not None, []
    # What is worth building comes last, beside the command.
    for each in sorted(packages, key=lambda each: (-ACTIONS.index(each.advice), each.share or 0)):
        share = [f"{each.share:5.1%}"] if is_timed else []
        rows.append([f"{each.name} {each.version or ''}", *share, each.advice, each.reason])
    headings = ["package", *["share"] * is_timed, "advice", "why"]
    print_table(headings, rows, headings[:-1])
    if not command:
        show("\nNothing is worth building. Go on installing the file as it is.")
        return
    if is_timed:
        show("\nThis builds the packages that take the time, and keeps the wheels that are faster:")
    else:
        show(
            "\nTo see which of them take your time, run this again with --benchmark-command."
            "\nThis builds all but those to keep:"
        )
    show(f"  {command}")
