"""Finishes a link, and helps nm, which would find nothing in a library that the shim has stripped."""

from __future__ import annotations

import os

from .arguments import Command

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_PROJECT_STRIPS = {"-s", "--strip-all"}


def finish_link(config: dict[str, Any], command: Command, *, stripped: bool) -> str:
    """Returns the build id, which identifies the file however it is later renamed, stripped or patched."""
    import subprocess

    output = command.outputs[0]
    build_id = _build_id(config, output)
    if build_id and config["debug_symbols"] and "-shared" in command.flags:
        # Now, because binutils can damage a file that patchelf has changed.
        subprocess.run(
            ["objcopy", "--only-keep-debug", output, os.path.join(config["symbols"], build_id)],
            check=True,
        )
        subprocess.run(["strip", output], check=True)
        stripped = True
    if build_id and stripped and not _PROJECT_STRIPS & {*command.flags, *command.linker_flags}:
        os.close(os.open(_stripped_mark(config, build_id), os.O_CREAT))
    return build_id


def nm_flags(config: dict[str, Any], arguments: list[str]) -> list[str]:
    """The dynamic table still has what a library exports and imports."""
    files = [word for word in arguments if os.path.isfile(word)]
    marks = (_stripped_mark(config, _build_id(config, name)) for name in files)
    return ["--dynamic"] if files and all(map(os.path.exists, marks)) else []


def _stripped_mark(config: dict[str, Any], build_id: str) -> str:
    return os.path.join(config["symbols"], f"{build_id}.stripped")


def _build_id(config: dict[str, Any], path: str) -> str:
    import subprocess

    if not os.path.isfile(path):
        return ""
    command = [config["readelf"], "-n", path]
    notes = subprocess.run(command, capture_output=True, env={**os.environ, "LC_ALL": "C"}).stdout
    return notes.partition(b"Build ID: ")[2].partition(b"\n")[0].decode()
