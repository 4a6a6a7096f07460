"""`allwheel init`: a starter project on the extension kit."""

import shlex
import subprocess
import sys
from pathlib import Path

import click

from allwheel._cli.flags import FILE, FOLDER
from allwheel._cli.output import show


@click.command(
    epilog="""\b
Examples:
  allwheel init fast
  allwheel init . --name fast
  allwheel init fast --cuda
  allwheel init fast --from fast.cpp
  allwheel init fast --refresh"""
)
@click.argument("folder", type=FOLDER, default=".")
@click.option(
    "--name", help="The module's name; by default, the folder's. With --from, the project's name."
)
@click.option(
    "--from",
    "sources",
    multiple=True,
    type=FILE,
    help=(
        "Your own source in place of the example, with the headers that it includes. "
        "Repeat for more."
    ),
)
@click.option("--cuda", is_flag=True, help="Make the example a C++ file and a CUDA kernel.")
@click.option(
    "--refresh", is_flag=True, help="Only replace the project's copy of the kit's headers."
)
def init(
    folder: Path, name: str | None, sources: tuple[Path, ...], cuda: bool, refresh: bool
) -> None:
    """Write a project that builds without Allwheel: a C++ file, packaging, a test and a workflow.

    FOLDER is made if it is missing, and is by default the current one. No file is overwritten.
    """
    from allwheel._kit.starter import WORKFLOW, refresh_headers, write_project, write_starter

    if refresh:
        if name or sources or cuda:
            raise click.UsageError("--refresh takes only a FOLDER.")
        changed = refresh_headers(folder)
        show(f"Headers changed: {changed}." if changed else "The headers are up to date.")
        return
    if sources and cuda:
        raise click.UsageError(
            "--cuda chooses the example. With --from, give your .cu file as another --from."
        )
    if sources:
        setup = write_project(folder, name, sources)
    else:
        setup = write_starter(folder, folder.resolve().name if name is None else name, cuda=cuda)
    ((module, places),) = setup.modules.items()
    paths = [str(folder / place) for place in places]
    quote = subprocess.list2cmdline if sys.platform == "win32" else shlex.join
    show(f"Wrote a project for {', '.join(paths)}, with a test and a copy of the kit's headers.")
    if sources:
        show(
            "Put any flags and include folders that you gave load() "
            f"at the top of {folder / 'setup.py'}."
        )
    show(f"Before you push it, replace OWNER in {folder / WORKFLOW}.\n")
    if sys.platform == "linux" and not sources:
        show(f"Try it in Python:  {module} = allwheel.load({module!r}, {paths!r})")
    show(f"Install it:        {quote(['pip', 'install', str(folder.absolute())])}")
    verb = "build" if sys.platform == "linux" else "submit"
    show(f"Build its wheel:   {quote(['allwheel', verb, str(folder)])}")
