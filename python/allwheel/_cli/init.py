"""`allwheel init`: a starter project on the extension kit."""

import shlex
from pathlib import Path

import click


@click.command(
    epilog="""\b
Examples:
  allwheel init fast
  allwheel init . --name fast"""
)
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path), default=".")
@click.option("--name", help="The module's name. By default, the folder's.")
def init(folder: Path, name: str | None) -> None:
    """Write a starter project: one C++ file, its packaging and a test.

    FOLDER is made if it is missing, and is by default the current one. No file is overwritten.
    """
    from allwheel._kit.starter import write_starter

    module = write_starter(folder, folder.resolve().name if name is None else name)
    source = str(folder / f"{module}.cpp")
    click.echo(f"Wrote {source}, its packaging and a test.\n")
    click.echo(f"Try it in Python:  {module} = allwheel.load({module!r}, [{source!r}])")
    click.echo(f"Build its wheel:   allwheel build {shlex.quote(str(folder))}")


COMMANDS: list[click.Command] = [init]
