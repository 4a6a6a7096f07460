"""Which Pythons a machine or an image has."""

import os
import re
import subprocess
import sys
from pathlib import Path

import cibuildwheel
import uv
from cibuildwheel.util.resources import read_python_configs

from allwheel._errors import InputError
from allwheel._model.target import Target, minor_of, this_python

LIST_IN_IMAGE = "echo /opt/python/cp*/bin/python"
_CIBUILDWHEELS_OWN = "/opt/python/cp39-cp39/bin/python"


def find_on_host(version: str) -> str:
    """The interpreter of a version such as 3.12: this one, or one that uv can find."""
    if version == this_python():
        return os.path.realpath(sys.executable)
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    folders = [
        *os.get_exec_path(),
        *map(str, [*Path("/opt/python").glob("cp*/bin"), *pyenv.glob("versions/*/bin")]),
    ]
    # From 3.14 on, uv takes a free-threaded interpreter for a plain version.
    request = f"cpython@{version}{'' if version.endswith('t') else '+gil'}"
    found = subprocess.run(
        [uv.find_uv_bin(), "python", "find", "--system", "--no-project", "--no-config", request],
        env={
            **os.environ,
            "PATH": os.pathsep.join(folder for folder in folders if Path(folder).name != "shims"),
        },
        capture_output=True,
        text=True,
        check=False,
    )
    if found.returncode:
        raise InputError(
            f"Python {version} is not on this machine. Install it (uv python install {version}), "
            "take it out of the option 'python', or use the container runner."
        )
    return found.stdout.strip()


def require_in_image(target: Target, image: str, listing: str) -> None:
    """`listing` is what `LIST_IN_IMAGE` printed."""
    if target.python_in_image not in listing.split():
        raise InputError(
            f"The image {image} has no Python {target.python}; "
            f"it has {versions_in(listing) or 'none in /opt/python'}. "
            "Take that version out of the option 'python' (in a release, add it to CIBW_SKIP),"
            " or name another image."
        )


def require_cibuildwheels_own(image: str, listing: str) -> None:
    if _CIBUILDWHEELS_OWN not in listing.split():
        raise InputError(
            f"The image {image} lacks {_CIBUILDWHEELS_OWN}, which cibuildwheel needs for its own"
            " work, whatever Python is built for. Add it to the image, or name another image."
        )


def require_known_to_cibuildwheel(target: Target) -> None:
    known = {
        config["identifier"]: f"{config['path_str']}/" for config in read_python_configs("linux")
    }
    if target.identifier not in known:
        raise InputError(
            f"Python {target.python} cannot be built in a container: "
            f"cibuildwheel {cibuildwheel.__version__} knows only {versions_in(*known.values())}. "
            "Take it out of the option 'python', or use --runner host."
        )


def versions_in(*paths: str) -> str:
    """The Python versions of paths under /opt/python, in order, for a message."""
    versions = {f"3.{minor}" for minor in re.findall(r"-cp3(\d+t?)/", " ".join(paths))}
    return ", ".join(sorted(versions, key=lambda version: (minor_of(version), version)))
