"""What a farm's admin decides from afar: tokens, retiring workers, and whose a name is."""

import sys

import click

from allwheel._cli.farm.connect import connect
from allwheel._cli.flags import json_flag
from allwheel._cli.output import print_json, print_table, say, show
from allwheel._errors import InputError


@click.group(
    epilog="""\b
Examples:
  allwheel token create ci --role upload --project hnswlib
  allwheel token list
  allwheel token revoke 3"""
)
def token() -> None:
    """Make, list and revoke a farm's tokens. All but mint need an admin token."""


def _claims(
    _context: click.Context, _flag: click.Parameter, given: tuple[str, ...]
) -> dict[str, str]:
    claims = {name: value for name, _, value in (each.partition("=") for each in given) if value}
    if len(claims) < len(given):
        raise click.BadParameter("Write each as NAME=VALUE, and give no name twice.")
    return claims


@token.command(
    epilog="""\b
Examples:
  allwheel token create ci --role upload --project hnswlib
  allwheel token create auditor --role read --project hnswlib --expires-in-days 30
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
    help="Limit a read or upload token to this project. Can be repeated.",
)
@click.option("--new-projects", is_flag=True, help="Accept a project's name that looks mistyped.")
@click.option("--expires-in-days", type=float, metavar="DAYS", help="Default: it never expires.")
@click.option("--issuer", metavar="URL", help="Make a trusted publisher for this OIDC issuer.")
@click.option(
    "--claim",
    "claims",
    metavar="NAME=VALUE",
    multiple=True,
    callback=_claims,
    help="With --issuer: what a CI job's token must have. Can be repeated.",
)
@json_flag
def create(issuer: str | None, claims: dict[str, str], as_json: bool, **fields: object) -> None:
    """Make a token and print it. It cannot be shown again."""
    if bool(issuer) != bool(claims):
        raise click.UsageError("--issuer and --claim go together.")
    publisher = {"issuer": issuer, "claims": claims} if issuer else None
    made = connect().create_token(**fields, publisher=publisher)
    for project in made.unknown_projects:
        say(f"Note: the farm has no wheel of {project} yet.")
    print_json(made) if as_json else show(made.secret or f"Made trusted publisher {made.id}.")


@token.command(epilog="Example: export ALLWHEEL_TOKEN=$(allwheel token mint)")
def mint() -> None:
    """Trade this CI job's OIDC token for an upload token, and print that."""
    show(connect().mint_token())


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
            f"{each.role}, by {each.publisher.issuer}" if each.publisher else each.role,
            ", ".join(each.projects),
            each.state,
            f"{each.expires_at.astimezone():%Y-%m-%d %H:%M %Z}" if each.expires_at else "never",
        )
        for each in tokens
    ]
    print_table(("id", "name", "role", "limited to", "state", "expires"), rows)


@token.command(epilog="Example: allwheel token revoke 3")
@click.argument("token_id", metavar="ID")
@json_flag
def revoke(token_id: str, as_json: bool) -> None:
    """Revoke a token for good, and cancel its unfinished builds."""
    revoked = connect().revoke_token(token_id)
    if as_json:
        print_json(revoked)
    else:
        show(f"Revoked token {revoked.id} ({revoked.name}).")
        if revoked.cancelled_builds:
            show(f"Cancelled its builds: {', '.join(revoked.cancelled_builds)}.")


def retire_worker(name: str) -> None:
    """Does `allwheel worker --retire`."""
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
        say(f"Warning: {warning}")
        if sys.stdin.isatty():
            click.confirm(f"Retire {name}?", abort=True, err=True)
    retired = client.retire(ids[0])
    show(f"Retired {retired.name}. If it is running, it finishes its job and exits.")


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
        decision = client.decide_name(project, private=private)
    else:
        decision = client.undo_name(project) if undo else client.name(project)
    print_json(decision) if as_json else show(decision)
