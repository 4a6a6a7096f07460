"""Asks an interpreter where it looks for packages."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from allwheel._errors import InputError

# It starts without `site`, and then runs that with .pth files and sitecustomize turned off, since
# they can import a package.
_PROBE = """
import sys
sys.path[:] = filter(None, sys.path)
import json, site
site.exec = site.execsitecustomize = site.execusercustomize = lambda *_: None
site.main()
print(json.dumps(["%d.%d" % sys.version_info[:2], sys.path]))
"""
_SECONDS = 60


@dataclass(frozen=True)
class Environment:
    """An interpreter, and the folders that it imports from."""

    executable: str
    python: str
    """Its version."""
    folders: list[Path]


def environment_of(python: str | None) -> Environment:
    """`python` is an interpreter or an environment's folder; by default the active one, or ours."""
    executable = python or os.environ.get("VIRTUAL_ENV") or sys.executable
    if Path(executable, "bin", "python").exists():
        executable = str(Path(executable, "bin", "python"))
    advice = "Give --python an interpreter, or a virtual environment's folder."
    try:
        command = [executable, "-S", "-B", "-c", _PROBE]
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_SECONDS, check=True
        )
        version, folders = json.loads(done.stdout)
    except OSError as error:
        raise InputError(f"Cannot run {executable}: {error.strerror}. {advice}") from None
    except (subprocess.SubprocessError, ValueError):
        raise InputError(f"{executable} does not answer as Python 3 does. {advice}") from None
    return Environment(executable, version, list(map(Path, folders)))
