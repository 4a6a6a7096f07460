"""Lays out what the driver needs beside the project: itself, its plan, the C sources and some tools."""

import dataclasses
import json
import re
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from allwheel import _driver
from allwheel._cpu.level_header import level_header
from allwheel._csrc import CSRC
from allwheel._driver.protocol import Plan
from allwheel._model.settings import BuilderSettings

DRIVER = Path(_driver.__file__).parent
_START = """\
import os, sys
sys.path.append(os.path.dirname(__file__))
from allwheel_driver.main import main
main()
"""


def write_kit(kit: Path, plan: Plan, settings: BuilderSettings) -> None:
    shutil.copytree(DRIVER, kit / "allwheel_driver", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copytree(CSRC, kit, dirs_exist_ok=True)
    (kit / "forwarder" / "levels.h").write_text(level_header(plan.arch))
    (kit / "run.py").write_text(_START)
    (kit / "plan.json").write_text(json.dumps(dataclasses.asdict(plan)))
    (kit / "tools").mkdir()
    if settings.ca_bundle:
        shutil.copyfile(settings.ca_bundle, kit / "operator-ca.pem")
    if settings.constraints:
        shutil.copyfile(settings.constraints, kit / "constraints.txt")


def find_qemu(arch: str) -> str | None:
    return shutil.which(f"qemu-{arch}-static") or shutil.which(f"qemu-{arch}")


def add_launcher(kit: Path, name: str, command: Sequence[str]) -> None:
    launcher = kit / "tools" / name
    launcher.write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
    launcher.chmod(0o755)


def add_portable_copy(kit: Path, kit_in_runner: Path, name: str, program: str) -> None:
    """Copies one of this machine's programs with its libraries and loader, so that it runs in any image."""
    listing = subprocess.run(["ldd", program], capture_output=True, text=True, check=False).stdout
    libraries = [Path(path) for path in re.findall(r"(/\S+) \(0x", listing)]
    folder, folder_in_runner = (base / "tools" / f"{name}.files" for base in (kit, kit_in_runner))
    folder.mkdir()
    shutil.copy(program, folder / name)
    for library in libraries:
        shutil.copy(library, folder)
    loader = next((library.name for library in libraries if library.name.startswith("ld-")), None)
    start = [str(folder_in_runner / loader), "--library-path", str(folder_in_runner)] if loader else []
    add_launcher(kit, name, [*start, str(folder_in_runner / name)])
