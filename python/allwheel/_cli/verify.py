"""`allwheel verify` and `allwheel key`: did this farm build this wheel, and from what?"""

from functools import cache, partial
from pathlib import Path
from typing import Any

import click

from allwheel._cli.build import fetched
from allwheel._cli.farm.connect import connect
from allwheel._cli.flags import FILE, option_flags, require_linux, runner_flag, verbose_flag
from allwheel._cli.output import show
from allwheel._cli.progress import show_progress
from allwheel._errors import AllwheelError, InputError

_LEFT_OUT = [
    "environment",
    "workload",
    "config-settings",
    "before-all",
    "before-build",
    "before-test",
    "test-command",
    "test-requires",
    "benchmark-command",
    "benchmark-requires",
    "include",
    "pins",
    "image",
]


@click.command(
    epilog="""\b
Examples:
  allwheel verify wheelhouse/fast-1.0-*.whl --key farm.pub
  allwheel verify wheelhouse/fast-1.0-*.whl --rebuild --source fast/ --environment LICENCE=123"""
)
@click.argument("wheel", type=FILE)
@click.option("--key", type=FILE, help="The farm's public keys. By default, the farm is asked.")
@click.option("--rebuild", is_flag=True, help="Also build it again here, and compare the files.")
@click.option("--source", help="Its SOURCE, as for 'allwheel build', unless it came from an index.")
@runner_flag(default="container", help="Where to rebuild.")
@verbose_flag
@partial(option_flags, keys=_LEFT_OUT)
def verify(
    wheel: Path,
    key: Path | None,
    rebuild: bool,
    source: str | None,
    runner: str,
    verbose: bool,
    given: dict[str, Any],
) -> None:
    """Check that a farm signed this wheel's provenance, and show what the wheel was built from.

    The statement is WHEEL.intoto.jsonl, or else comes from the farm. The flags after --rebuild are
    for that alone. The exit status is 1 if the check fails or the files differ.
    """
    from allwheel._provenance.envelope import signed_statement
    from allwheel._provenance.statement import read_statement

    if (source or given) and not rebuild:
        raise click.UsageError("--source and build options go with --rebuild.")
    # Each client would trade a CI job's token, which is good only once.
    farm = cache(connect)
    beside = Path(f"{wheel}.intoto.jsonl")
    envelope = beside.read_bytes() if beside.is_file() else farm().provenance(wheel.name)
    keys = key.read_bytes() if key else farm().keys()
    recorded, reported = read_statement(signed_statement(envelope, keys), wheel)
    show(f"Verified: a key from {key or farm().url} signed {wheel.name}")
    facts = {
        "origin": recorded.origin and recorded.origin.describe(),
        "image": reported["image"],
        "environment": " ".join(recorded.environment),
    }
    for name, value in (recorded.files | facts).items():
        show(f"  {name}: {value or 'none'}")
    if reported["runner"] == "host":
        show("Its job ran in no container. On the service's machine, it could have read the key.")
    if not rebuild:
        return
    require_linux("verify --rebuild")
    from allwheel._provenance.rebuilding import differences_of_rebuild, options_to_repeat
    from allwheel._source.packing.contents import Purpose

    if reported["runner"] == "host" != runner:
        raise InputError("To rebuild it likewise, with nothing isolated, add --runner host.")
    # Only a release from an index is given all three.
    if not (source or {"name", "version", "must-contain"} <= {*recorded.given}):
        raise InputError("A farm gives out no sources. Name this wheel's with --source.")
    source = source or "{name}=={version}".format_map(recorded.options)
    options = options_to_repeat(recorded, reported, given)
    with fetched(source, options, list, Purpose.UPLOAD) as got, show_progress(verbose) as listener:
        if names := differences_of_rebuild(wheel, recorded, reported, got, runner, listener):
            raise AllwheelError("\n  ".join(["These files of the rebuild differ:", *names]))
    show("The rebuild is identical: it has the same files, with the same contents.")


@click.command(epilog="Example: allwheel key > farm.pub")
@click.option(
    "--replace", is_flag=True, help="Sign with a new key from now on. Needs an admin token."
)
def key(replace: bool) -> None:
    """Print the public keys that check a farm's provenance, with the current one first."""
    show(connect().keys(replace=replace).decode().strip())
