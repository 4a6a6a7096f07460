"""`allwheel release`: cibuildwheel's whole job, in which we make the CPython manylinux wheels."""

import platform
import tempfile
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from allwheel._cli.build import fetched, reporting_failure
from allwheel._cli.flags import json_flag, option_flags, output_flag, runner_flag, verbose_flag
from allwheel._cli.output import print_json, say, show
from allwheel._cli.progress import print_summary, show_progress
from allwheel._model.options import SPECS

if TYPE_CHECKING:
    from allwheel._model.report import Report


@click.command(
    epilog="""\b
Examples:
  allwheel release
  allwheel release --package-dir python --levels x86_64_v1 --levels x86_64_v3
  CIBW_SKIP='*-musllinux*' allwheel release -o wheelhouse"""
)
@click.argument("source", type=click.Path(exists=True, path_type=Path), default=".")
@output_flag(
    default="dist",
    envvar="CIBW_OUTPUT_DIR",
    help="Folder for the files to upload. Reports go beside it, as in dist-reports.",
)
@click.option("--config-file", default="", help="As in cibuildwheel: its configuration file.")
@click.option("--only", default="", help="As in cibuildwheel: the one identifier to build.")
@click.option(
    "--sdist/--no-sdist",
    default=None,
    help="Make the source distribution. By default, for a folder on x86-64 Linux, without --only.",
)
@click.option("--add", is_flag=True, help="Keep what the folder holds, as cibuildwheel does.")
@runner_flag(default="container", help="Where to build the CPython manylinux wheels.")
@verbose_flag
@json_flag
@partial(option_flags, keys=[key for key in SPECS if key not in ("python", "archs")])
def release(
    source: Path,
    output: Path,
    config_file: str,
    only: str,
    sdist: bool | None,
    add: bool,
    runner: str,
    verbose: bool,
    as_json: bool,
    given: dict[str, Any],
) -> None:
    """Build all that cibuildwheel would on this machine, and the source distribution.

    SOURCE is your project's folder or its source distribution. Its cibuildwheel configuration and
    the CIBW_* variables choose the wheels. Allwheel makes the CPython manylinux wheels of this
    machine's architecture, and the build options are for those. cibuildwheel makes the rest.
    """
    from allwheel._release.folder import ReleaseFolder, source_digest
    from allwheel._release.sdist import make_sdist
    from allwheel._release.selection import select
    from allwheel._source.archive.unpacking import unpack
    from allwheel._source.packing.contents import Purpose
    from allwheel._source.project import read_project

    with reporting_failure(as_json), ExitStack() as stack:
        scratch = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        got = stack.enter_context(fetched(str(source), given, list, Purpose.LOCAL))
        root = source.resolve() if source.is_dir() else unpack(source, Path(scratch))
        project = read_project(root, given, cibuildwheel={})
        selection = select(root, project.package_dir, config_file, only)
        for warning in selection.warnings:
            say(f"cibuildwheel warns: {warning}")
        say(f"Selected: {', '.join(selection.identifiers) or 'no wheel'}.")

        digest = source_digest(root, given)
        folder = ReleaseFolder(output, digest, add=add, rebuild=project.common_options.rebuild)
        stack.callback(folder.close)
        if sdist is None:
            place = selection.options.platform, platform.machine()
            sdist = place == ("linux", "x86_64") and source.is_dir() and not only
        if sdist:
            make_sdist(project, given, folder)
        reports: list[Report] = []
        if selection.ours:
            from allwheel._release.wheels import build_ours  # It needs Linux.

            with show_progress(verbose) as listener:
                reports = build_ours(selection, got, runner, folder, listener)
        for group in selection.theirs:
            folder.step(partial(selection.inputs_of, group), partial(selection.build, group))

    files = [file for file in folder.delivered if file.parent == output]
    if as_json:
        wheels = [file for file in files if file.suffix == ".whl"]
        print_json({"wheels": wheels, "files": files, "reports": reports, "failure": None})
        return
    for report in reports:
        print_summary(report)
    show("")
    for file in files:
        is_reused = folder.delivered[file] in folder.reused
        show(f"{file} (from an earlier run)" if is_reused else str(file))
    show(f"The reports are in {folder.reports}")
