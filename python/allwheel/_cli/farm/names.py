"""`allwheel name`: whether a farm's index lists its upstream's files for a name."""

import click

from allwheel._cli.farm.connect import connect
from allwheel._cli.flags import json_flag
from allwheel._cli.output import plain, print_json


@click.command(
    epilog="""\b
Examples:
  allwheel name hnswlib
  allwheel name hnswlib --mixed
  allwheel name billing --private"""
)
@click.argument("project", metavar="NAME")
@click.option(
    "--private", is_flag=True, help="List only the farm's wheels, and hide the upstream's files."
)
@click.option("--mixed", is_flag=True, help="List the upstream's files beside the farm's wheels.")
@click.option("--undo", is_flag=True, help="Take back --private or --mixed.")
@json_flag
def name(project: str, private: bool, mixed: bool, undo: bool, as_json: bool) -> None:
    """Show whether a name is private or mixed with the upstream's. An admin can decide it."""
    if private + mixed + undo > 1:
        raise click.UsageError("Give only one of --private, --mixed and --undo.")
    client = connect()
    if private or mixed:
        standing = client.decide_name(project, private=private)
    else:
        standing = client.undo_name(project) if undo else client.name(project)
    if as_json:
        print_json(standing)
    else:
        click.echo(plain(standing))


COMMANDS: list[click.Command] = [name]
