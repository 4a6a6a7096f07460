"""Makes a test environment run on an emulated CPU: its python, and its /proc/cpuinfo."""

from __future__ import annotations

import shlex
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ...commands import output_of
from ...environments import first_on_path
from ..testbed import Testbed

# Children of the emulated Python run on the real CPU. Packages use these to ask about the CPU.
_FILE_READERS = ("cat", "grep", "egrep", "head", "awk", "sed")
_REDIRECTING_READER = """\
for word; do
  shift
  [ "$word" = /proc/cpuinfo ] && word={cpuinfo}
  set -- "$@" "$word"
done
exec {program} "$@"
"""


@contextmanager
def emulated_machine(
    testbed: Testbed, qemu: list[str], variables: dict[str, str], *, with_cpuinfo: bool
) -> Iterator[dict[str, str]]:
    """Replaces the environment's python by a script that starts it under `qemu`, for a while.

    `qemu` is a command that ends with the CPU's model. Yields the variables for a run.
    """
    venv = testbed.venv
    link, real = venv.python.readlink(), venv.python.resolve()
    folder = testbed.folder / "cpus" / qemu[-1]
    if not folder.exists():
        _write_cpuinfo(folder, qemu, real, variables)
    if with_cpuinfo and (folder / "root").exists():
        qemu = [*qemu, "-L", f"{folder}/root"]
        variables = first_on_path(folder / "programs", variables)

    ours = shlex.join(
        f"{name}={variables[name]}" for name in ("_ALLWHEEL_TRACE", "_ALLWHEEL_WATCH")
    )
    shutil.copyfile(Path(__file__).with_name("watch.py"), venv.site_packages / "_allwheel_watch.py")
    hook = venv.site_packages / "_allwheel_watch.pth"
    hook.write_text("import _allwheel_watch; _allwheel_watch.Watch()\n")
    venv.python.unlink()
    _write_script(
        venv.python,
        f"export {ours} _ALLWHEEL_EMULATED=$$\nunset OPENBLAS_CORETYPE\n"
        f'exec {shlex.join(qemu)} -0 "$0" {shlex.quote(str(real))} "$@"\n',
    )
    try:
        yield variables
    finally:
        hook.unlink()
        venv.python.unlink()
        venv.python.symlink_to(link)


def _write_cpuinfo(folder: Path, qemu: list[str], python: Path, variables: dict[str, str]) -> None:
    """Writes root/proc/cpuinfo, for QEMU's -L to serve, and programs/, whose scripts read it.

    There is no root/ if Python does not run on this CPU.
    """
    programs, cpuinfo = folder / "programs", folder / "root/proc/cpuinfo"
    programs.mkdir(parents=True)
    text = output_of([*qemu, python, "-IS", Path(__file__).with_name("cpuinfo.py")], variables)
    if not text:
        return
    cpuinfo.parent.mkdir(parents=True)
    cpuinfo.write_text(text)
    for name in _FILE_READERS:
        if program := shutil.which(name, path=variables["PATH"]):
            script = _REDIRECTING_READER.format(
                cpuinfo=shlex.quote(str(cpuinfo)), program=shlex.quote(program)
            )
            _write_script(programs / name, script)
    if lscpu := shutil.which("lscpu", path=variables["PATH"]):
        command = shlex.join([*qemu, "-L", f"{folder}/root", lscpu])
        _write_script(programs / "lscpu", f'exec {command} "$@"\n')


def _write_script(path: Path, commands: str) -> None:
    path.write_text(f"#!/bin/sh\n{commands}")
    path.chmod(0o755)
