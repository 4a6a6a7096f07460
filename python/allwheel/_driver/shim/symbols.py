"""Finishes a link, and helps nm, which would find nothing in a library that the shim stripped."""

from __future__ import annotations

import os

from .arguments import Command
from .files import write
from .settings import settings

_PROJECT_STRIPS = {"-s", "--strip-all"}


def finish_link(command: Command, *, stripped: bool) -> str:
    """Returns the build id, which identifies the file even if it is renamed or patched later."""
    import subprocess

    output = command.outputs[0]
    build_id = _build_id(output)
    if build_id and settings.debug_symbols and command.links_library:
        # Now, because binutils can damage a file that patchelf has changed.
        subprocess.run(
            [
                "objcopy",
                "--only-keep-debug",
                output,
                os.path.join(settings.work, "symbols", build_id),
            ],
            check=True,
        )
        subprocess.run(["strip", output], check=True)
        stripped = True
    if build_id and stripped and not _PROJECT_STRIPS & {*command.flags, *command.linker_flags}:
        write(_stripped_mark(build_id))
    return build_id


def nm_flags(arguments: list[str]) -> list[str]:
    """The dynamic table still has what a library exports and imports."""
    files = [word for word in arguments if os.path.isfile(word)]
    marks = (_stripped_mark(_build_id(name)) for name in files)
    return ["--dynamic"] if files and all(map(os.path.exists, marks)) else []


def _stripped_mark(build_id: str) -> str:
    return os.path.join(settings.work, "symbols", f"{build_id}.stripped")


def _build_id(path: str) -> str:
    import subprocess

    if not os.path.isfile(path):
        return ""
    command = [settings.readelf, "-n", path]
    notes = subprocess.run(command, capture_output=True, env={**os.environ, "LC_ALL": "C"}).stdout
    return notes.partition(b"Build ID: ")[2].partition(b"\n")[0].decode()
