"""The `allwheel` command."""

import shutil
import signal
import sys
import tempfile
from pathlib import Path

import click

from allwheel._cli import build, check, cpu, doctor, init, inspect
from allwheel._cli.farm import follow, names, operators, remote, store, submit
from allwheel._cli.farm import serve as farm
from allwheel._cli.output import plain
from allwheel._errors import AllwheelError, UnavailableError, is_disk_full
from allwheel._signals import unwinding_on_signals

_INTERRUPTED = 128 + signal.SIGINT


@click.group(
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    epilog="""\b
Examples:
  allwheel doctor
  allwheel build .
  allwheel submit -r requirements.txt

\b
Shell completion (for zsh or fish, put its name in place of bash):
  eval "$(_ALLWHEEL_COMPLETE=bash_source allwheel)\"""",
)
@click.version_option(package_name="allwheel")
def cli() -> None:
    """Build one tested wheel that holds every CPU level and picks the best at import.

    Exit status: 0 done, 1 the build or check failed, 2 wrong usage or input, 3 the service or engine is unavailable.
    """


for _module in (
    build,
    check,
    init,
    farm,
    submit,
    follow,
    remote,
    names,
    operators,
    store,
    inspect,
    cpu,
    doctor,
):
    for _command in _module.COMMANDS:
        cli.add_command(_command)


def main() -> None:
    if sys.platform == "win32":
        # A pipe or a file gets the system's code page, which cannot hold a build's log.
        for stream in (sys.stdout, sys.stderr):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        with unwinding_on_signals():
            # On Windows, click would expand the $VARIABLES and patterns of commands that are meant for the build.
            sys.exit(cli(prog_name="allwheel", standalone_mode=False, windows_expand_args=False))
    except AllwheelError as error:
        click.echo(plain(f"Error: {error}"), err=True)
        sys.exit(error.exit_status)
    except click.ClickException as error:
        error.show()
        sys.exit(error.exit_code)
    except click.Abort:
        click.echo("Interrupted.", err=True)
        sys.exit(_INTERRUPTED)
    except OSError as error:
        if not is_disk_full(error):
            raise
        click.echo(plain(f"Error: {_disk_is_full()}"), err=True)
        sys.exit(UnavailableError.exit_status)


def _disk_is_full() -> str:
    """A failed write does not say where it went, so this lists the places that commands write to."""
    from allwheel._model.settings import load_settings

    places = {
        "TMPDIR": Path(tempfile.gettempdir()),
        "ALLWHEEL_CACHE_DIR": load_settings().cache_dir,
    }
    lines = ["A disk is full, or its quota is used up. Make room, or choose another folder."]
    for name, folder in places.items():
        existing = next(each for each in (folder, *folder.parents) if each.exists())
        lines.append(
            f"  {folder} ({name}) has {shutil.disk_usage(existing).free // 2**20:,} MB free."
        )
    return "\n".join(lines)
