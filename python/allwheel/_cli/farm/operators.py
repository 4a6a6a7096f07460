"""What a farm's operator does from afar: tokens, and retiring workers."""

import sys

import click

from allwheel._cli.farm.connect import connect
from allwheel._cli.flags import json_flag
from allwheel._cli.output import print_json, print_table
from allwheel._errors import InputError


@click.group(
    epilog="""\b
Examples:
  allwheel token create ci --role upload --project hnswlib
  allwheel token list
  allwheel token revoke 3"""
)
def token() -> None:
    """Make, list and revoke a farm's tokens. Needs an admin token."""


@token.command(
    epilog="""\b
Examples:
  allwheel token create ci --role upload --project hnswlib
  allwheel token create rack-7 --role worker"""
)
@click.argument("name")
@click.option(
    "--role",
    type=click.Choice(["read", "upload", "worker", "admin"]),
    default="upload",
    show_default=True,
)
@click.option(
    "--project",
    "projects",
    multiple=True,
    help="Limit an upload token to this project. Can be repeated.",
)
@json_flag
def create(name: str, role: str, projects: tuple[str, ...], as_json: bool) -> None:
    """Make a token and print it. It cannot be shown again."""
    made = connect().create_token(name, role, projects)
    if as_json:
        print_json(made)
    else:
        click.echo(made.secret)


@token.command("list", epilog="Example: allwheel token list --json")
@json_flag
def list_tokens(as_json: bool) -> None:
    """List the tokens."""
    tokens = connect().tokens()
    if as_json:
        print_json(tokens)
        return
    rows = [
        (
            each.id,
            each.name,
            each.role,
            ", ".join(each.projects),
            "revoked" if each.revoked else "active",
        )
        for each in tokens
    ]
    print_table(("id", "name", "role", "limited to", "state"), rows)


@token.command(epilog="Example: allwheel token revoke 3")
@click.argument("token_id", metavar="ID")
@json_flag
def revoke(token_id: str, as_json: bool) -> None:
    """Revoke a token for good."""
    revoked = connect().revoke_token(token_id)
    if as_json:
        print_json(revoked)
    else:
        click.echo(f"Revoked token {revoked.id} ({revoked.name}).")


def retire_worker(name: str) -> None:
    client = connect()
    ids = [worker.id for worker in client.workers() if name in (worker.id, worker.name)]
    if not ids:
        raise InputError(
            f"There is no worker {name!r}. List the workers with 'allwheel status --workers'."
        )
    if len(ids) > 1:
        raise InputError(
            f"Several workers are named {name!r}. Give one of their ids: {', '.join(ids)}."
        )
    if warning := str(client.retirement(ids[0])):
        click.echo(f"Warning: {warning}", err=True)
        if sys.stdin.isatty():
            click.confirm(f"Retire {name}?", abort=True, err=True)
    retired = client.retire(ids[0])
    click.echo(f"Retired {retired.name}. If it is running, it finishes its job and exits.")


COMMANDS: list[click.Command] = [token]
