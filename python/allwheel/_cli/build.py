"""`allwheel build`: the whole job on this machine, with no server."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from allwheel._cli.flags import (
    FileRequest,
    json_flag,
    option_flags,
    output_flag,
    require_linux,
    runner_flag,
    source_flags,
    verbose_flag,
)
from allwheel._cli.output import print_json, say, show
from allwheel._cli.progress import print_summary, show_progress
from allwheel._errors import AllwheelError, BuildError

if TYPE_CHECKING:
    from allwheel._fetch.sources import Fetched
    from allwheel._source.packing.contents import Purpose

_INSTEAD = (
    "Give 'allwheel submit' the same arguments and a farm's ALLWHEEL_URL, or build in WSL 2 or a"
    " Linux container. For this system's own wheel, use pip or cibuildwheel."
)


@click.command(
    epilog="""\b
Examples:
  allwheel build .
  allwheel build . --test-requires pytest --test-sources tests --test-command 'pytest tests'
  allwheel build hnswlib==0.8.0 --python 3.12 --python 3.13
  allwheel build -r requirements.txt --keep-published
  allwheel build 'git+https://example.org/fast.git@v1.2#subdirectory=python' --json"""
)
@source_flags
@output_flag(default="wheelhouse", help="Folder for the wheels and their reports.")
@runner_flag(
    default="auto",
    help=(
        "Where to build. auto takes a container. "
        "With no engine, it takes the host for a source on your disk."
    ),
)
@verbose_flag
@json_flag
@option_flags
def build(
    source: str | FileRequest,
    output: Path,
    runner: str,
    verbose: bool,
    list_files: bool,
    as_json: bool,
    given: dict[str, Any],
) -> None:
    """Build and test a wheel that holds every CPU level, or all those of a requirements file.

    SOURCE is a project's folder, .tar.gz or .zip, a C++ file, a git URL, or a requirement.
    """
    import platform

    from allwheel._pipeline.local_build import build_locally
    from allwheel._source.packing.contents import Purpose

    if list_files:
        print_files(source, given, as_json, Purpose.LOCAL)
        return
    if runner == "auto" and (isinstance(source, FileRequest) or not os.path.lexists(source)):
        # Code from an index or a URL runs on the host only on request.
        runner = "container"
    if isinstance(source, FileRequest):
        require_linux("build", _INSTEAD)
        from allwheel._cli.requirements import rebuild_requirements
        from allwheel._lockfiles.builders import LocalBuilder

        builder = LocalBuilder(runner, output, say, lambda: show_progress(verbose))
        rebuild_requirements(source, given, builder, as_json)
        return
    with reporting_failure(as_json):
        require_linux("build", _INSTEAD)
        with (
            fetched(source, given, lambda: [platform.machine()], Purpose.LOCAL) as got,
            show_progress(verbose) as listener,
        ):
            reports = build_locally(
                got.archive,
                got.options,
                runner,
                output,
                listener,
                published=got.published,
                is_own_folder=Path(source).is_dir(),
                origin=got.origin,
            )
    if as_json:
        wheels = dict.fromkeys(output / report.wheel.filename for report in reports)
        print_json({"wheels": list(wheels), "reports": reports, "failure": None})
        return
    for report in reports:
        print_summary(report)
    show(f"\nThe wheels and their reports are in {output}")


def print_files(
    source: str | FileRequest, given: dict[str, Any], as_json: bool, purpose: "Purpose"
) -> None:
    """Does --list-files."""
    from allwheel._source.packing.folder import pack
    from allwheel._source.packing.listing import listing_of

    if as_json or isinstance(source, FileRequest) or not Path(source).is_dir():
        raise click.UsageError(
            "--list-files takes a project's folder as SOURCE, and has no --json."
        )
    contents = pack(Path(source), Path(os.devnull), given, purpose).contents
    assert contents
    show("\n".join(listing_of(contents)))


@contextmanager
def reporting_failure(as_json: bool) -> Iterator[None]:
    """With --json, a failure is a result too."""
    try:
        yield
    except AllwheelError as error:
        if as_json:
            print_json({"wheels": [], "reports": [], "failure": _failure(error)})
        raise


def _failure(error: AllwheelError) -> dict[str, str | None]:
    """With the keys of a farm's failure, which are the attributes of a `BuildError`."""
    if isinstance(error, BuildError):
        return vars(error)
    return {"cause": str(error), "stage": None, "level": None, "log_tail": "", "code": error.code}


@contextmanager
def fetched(
    source: str,
    given: dict[str, Any],
    default_archs: Callable[[], Sequence[str]],
    purpose: "Purpose",
) -> Iterator["Fetched"]:
    """Yields any SOURCE as an archive on this machine, with the options to build it by.

    If a folder's build fails meanwhile, the error names what was left out of it.
    """
    import tempfile

    from allwheel._fetch.sources import Fetched, fetch_source
    from allwheel._source.packing.folder import pack_source
    from allwheel._source.packing.listing import advice_on_failure

    with tempfile.TemporaryDirectory(prefix="allwheel-", ignore_cleanup_errors=True) as scratch:
        if not os.path.lexists(source):
            yield fetch_source(source, given, Path(scratch), default_archs(), say)
            return
        packed = pack_source(source, Path(scratch), given, say, purpose)
        origin = packed.contents.origin() if packed.contents else None
        try:
            yield Fetched(
                str(packed.archive), packed.options, contents=packed.contents, origin=origin
            )
        except BuildError as error:
            error.cause += advice_on_failure(packed.contents, str(error))
            raise
