"""Lays out what the driver needs beside the project: itself, the C sources and some tools."""

import re
import shlex
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from allwheel._cpu.level_header import level_header
from allwheel._csrc import CSRC
from allwheel._driver.protocol import PRIVATE_CONSTRAINTS
from allwheel._model.settings import BuilderSettings

DRIVER = Path(__file__).parents[1] / "_driver"
_START = """\
import os, sys
sys.path.append(os.path.dirname(__file__))
from allwheel_driver.main import main
main()
"""
# A library that the project preloads is built for the image's C library, and cannot be loaded
# beside this machine's.
_NO_PRELOAD = "unset LD_PRELOAD LD_AUDIT\n"
_PRELOAD_IN_QEMU = '[ -z "$LD_PRELOAD" ] || set -- -E "LD_PRELOAD=$LD_PRELOAD" "$@"\n'


def write_toolbox(toolbox: Path, arch: str, settings: BuilderSettings) -> None:
    # The bytecode spares a job the compiling. Another process may be writing a NAME.pyc.NUMBER.
    shutil.copytree(DRIVER, toolbox / "allwheel_driver", ignore=shutil.ignore_patterns("*.pyc.*"))
    shutil.copytree(CSRC, toolbox, dirs_exist_ok=True)
    (toolbox / "forwarder" / "levels.h").write_text(level_header(arch))
    (toolbox / "run.py").write_text(_START)
    (toolbox / "tools").mkdir()
    if settings.ca_bundle:
        shutil.copyfile(settings.ca_bundle, toolbox / "operator-ca.pem")
    if settings.constraints:
        shutil.copyfile(settings.constraints, toolbox / "constraints.txt")


def add_private_wheels(
    toolbox: Path, toolbox_in_runner: Path, wheels: Mapping[str, Path | None]
) -> None:
    """Adds them, and constraints by which an installer takes each name's wheel or nothing."""
    if not wheels:
        return
    (toolbox / "private").mkdir()
    lines = []
    for name, wheel in wheels.items():
        if wheel:
            shutil.copyfile(wheel, toolbox / "private" / wheel.name)
            lines.append(f"{name} @ {(toolbox_in_runner / 'private' / wheel.name).as_uri()}")
        else:
            lines.append(f"{name}==0+private.name.with.no.wheel.for.this.job")
    (toolbox / PRIVATE_CONSTRAINTS).write_text("\n".join(lines), encoding="utf-8")


def find_qemu(arch: str) -> str | None:
    return shutil.which(f"qemu-{arch}-static") or shutil.which(f"qemu-{arch}")


def add_launcher(toolbox: Path, name: str, command: Sequence[str], preamble: str = "") -> None:
    """Adds a shell script to the tools, which runs `preamble` and then `command`."""
    launcher = toolbox / "tools" / name
    launcher.write_text(f'#!/bin/sh\n{preamble}exec {shlex.join(command)} "$@"\n')
    launcher.chmod(0o755)


def add_portable_copy(toolbox: Path, toolbox_in_runner: Path, name: str, program: str) -> None:
    """Copies one of this machine's programs with its libraries and loader, to run in any image.

    The loader gets --library-path, so the program's children keep their own LD_LIBRARY_PATH.
    """
    listing = subprocess.run(["ldd", program], capture_output=True, text=True, check=False).stdout
    place = Path("tools", f"{name}.files")
    folder, folder_in_runner = toolbox / place, toolbox_in_runner / place
    folder.mkdir()
    shutil.copy(program, folder / name)
    start = []
    for library in map(Path, re.findall(r"(/\S+) \(0x", listing)):
        shutil.copy(library, folder)
        if library.name.startswith("ld-"):
            start = [str(folder_in_runner / library.name), "--library-path", str(folder_in_runner)]
    preamble = _PRELOAD_IN_QEMU if name.startswith("qemu-") else ""
    add_launcher(toolbox, name, [*start, str(folder_in_runner / name)], preamble + _NO_PRELOAD)
