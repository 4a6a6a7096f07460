"""The `allwheel` command."""

import shutil
import signal
import sys
import tempfile
from pathlib import Path

import click

from allwheel._cli import build, check, cpu, doctor, init, inspect, plan, release, verify
from allwheel._cli.farm import admin, builds, follow, serve, store, submit
from allwheel._cli.output import say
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

    Exit status: 0 done, 1 the build or check failed, 2 wrong usage or input,
    3 the service or engine is unavailable.
    """


for _command in (
    plan.plan,
    build.build,
    release.release,
    check.check,
    verify.verify,
    init.init,
    inspect.inspect,
    cpu.cpu,
    doctor.doctor,
    serve.serve,
    serve.worker,
    store.store,
    submit.submit,
    follow.follow,
    builds.status,
    builds.logs,
    builds.download,
    builds.cancel,
    builds.retry,
    builds.yank,
    builds.restore,
    admin.name,
    admin.token,
    verify.key,
):
    cli.add_command(_command)


def main() -> None:
    """Runs a command, and turns our errors into a message and an exit status."""
    if sys.platform == "win32":
        # A pipe or a file gets the system's code page, which cannot hold a build's log.
        for stream in (sys.stdout, sys.stderr):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        with unwinding_on_signals():
            # On Windows, click would expand the $VARIABLES and patterns in the build's commands.
            sys.exit(cli(prog_name="allwheel", standalone_mode=False, windows_expand_args=False))
    except AllwheelError as error:
        say(f"Error: {error}")
        sys.exit(error.exit_status)
    except click.ClickException as error:
        error.show()
        sys.exit(error.exit_code)
    except click.Abort:
        say("Interrupted.")
        sys.exit(_INTERRUPTED)
    except OSError as error:
        if not is_disk_full(error):
            raise
        say(f"Error: {_disk_is_full()}")
        sys.exit(UnavailableError.exit_status)


def _disk_is_full() -> str:
    """A failed write does not say where it went, so this lists where commands write."""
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
