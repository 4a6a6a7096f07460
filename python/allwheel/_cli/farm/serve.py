"""`allwheel serve` and `allwheel worker`: the two halves of a farm."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import click

from allwheel._cli.farm.admin import retire_worker
from allwheel._cli.flags import FOLDER, require_linux, runner_flag
from allwheel._errors import InputError


@contextmanager
def farm_extra() -> Iterator[None]:
    """Around an import of the service or the workers: says what to install if it fails."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(
            f"This command needs the 'farm' extra ({error.name} is missing). "
            "In a checkout of Allwheel, run: pip install '.[farm]'"
        ) from None


def _start_logging() -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    logging.getLogger("allwheel").setLevel(logging.INFO)


@click.command(
    epilog="""\b
Examples:
  allwheel serve
  allwheel serve --data /srv/allwheel --port 8080
  ALLWHEEL_BROKER_URL=redis://... ALLWHEEL_DATABASE_URL=postgresql://... \\
    allwheel serve --host 0.0.0.0 --no-worker"""
)
@click.option(
    "--data",
    type=FOLDER,
    help=(
        "Folder for the files, the admin token and the embedded database.  "
        "[default: ~/.local/share/allwheel]"
    ),
)
@click.option("--host", default="127.0.0.1", show_default=True, help="Address to listen on.")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8000,
    show_default=True,
    help="0 takes a free one.",
)
@runner_flag(
    default="auto",
    help="Where the worker builds. With no engine, auto builds only your own uploads, on the host.",
)
@click.option(
    "--no-worker", is_flag=True, help="Leave the building to workers that you start yourself."
)
def serve(data: Path | None, host: str, port: int, runner: str, no_worker: bool) -> None:
    """Run a farm: its API, index and dashboard, and one worker.

    Ctrl-C stops all of it. A job that was running starts over at the next start.
    """
    if sys.platform == "win32" or not no_worker:
        require_linux("serve")
    with farm_extra():
        from allwheel_service import server

    _start_logging()
    with suppress(KeyboardInterrupt):
        server.serve(data, host, port, runner, with_worker=not no_worker)


@click.command(
    epilog="""\b
Examples:
  ALLWHEEL_URL=https://wheels.example.org ALLWHEEL_TOKEN=... ALLWHEEL_BROKER_URL=redis://... \\
    allwheel worker
  allwheel worker --jobs 4
  allwheel worker --runner host --one-job
  allwheel worker --retire old-machine"""
)
@runner_flag(default="container", help="Where to build.")
@click.option(
    "--jobs", type=click.IntRange(min=1), default=1, show_default=True, help="Jobs to run at once."
)
@click.option(
    "--one-job", is_flag=True, help="Exit after one job, for a worker that is its own sandbox."
)
@click.option(
    "--retire", metavar="NAME", help="Start nothing, and retire the worker with this name or id."
)
def worker(runner: str, jobs: int, one_job: bool, retire: str | None) -> None:
    """Build a farm's jobs on this machine.

    On SIGTERM it finishes its job and exits.
    On Ctrl-C it stops the job and gives it back to the farm.
    """
    if retire:
        retire_worker(retire)
        return
    require_linux("worker")
    with farm_extra():
        from allwheel_workers.process import run_group
        from allwheel_workers.worker import run_worker

    if jobs > 1 and one_job:
        raise click.UsageError("--one-job keeps uploads apart, so it cannot go with --jobs.")
    if jobs > 1:
        sys.exit(run_group(jobs, runner))
    _start_logging()
    with suppress(KeyboardInterrupt):
        run_worker(runner, one_job)
