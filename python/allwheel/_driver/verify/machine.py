"""Makes a test environment run on an emulated CPU: its python, and what its programs read in /proc/cpuinfo."""

from __future__ import annotations

import shlex
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from ..commands import output_of
from ..environments import first_on_path
from .testbed import Testbed

# Children of the emulated Python run on the real CPU. These are the ones that packages ask about it.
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
    testbed: Testbed,
    qemu: str,
    cpu: str,
    variables: Mapping[str, str],
    *,
    with_cpuinfo: bool = True,
) -> Iterator[dict[str, str]]:
    """Yields the variables for a command. The environment's python itself starts the emulator, each time."""
    venv, emulator, variables = testbed.venv, [qemu, "-cpu", cpu], dict(variables)
    link, real = venv.python.readlink(), venv.python.resolve()
    folder = testbed.folder / "cpus" / cpu
    if not folder.exists():
        _describe(folder, emulator, real, variables)
    if with_cpuinfo and (folder / "root").exists():
        emulator += ["-L", str(folder / "root")]
        variables = first_on_path(folder / "programs", variables)

    ours = shlex.join(
        f"{name}={variables[name]}" for name in ("_ALLWHEEL_TRACE", "_ALLWHEEL_WATCH")
    )
    shutil.copyfile(Path(__file__).with_name("watch.py"), venv.site_packages / "_allwheel_watch.py")
    hook = venv.site_packages / "_allwheel_watch.pth"
    hook.write_text("import _allwheel_watch; _allwheel_watch.start()\n")
    venv.python.unlink()
    _write_script(
        venv.python,
        f"export {ours} _ALLWHEEL_EMULATED=$$\nunset OPENBLAS_CORETYPE\n"
        f'exec {shlex.join(emulator)} -0 "$0" {shlex.quote(str(real))} "$@"\n',
    )
    try:
        yield variables
    finally:
        hook.unlink()
        venv.python.unlink()
        venv.python.symlink_to(link)


def _describe(
    folder: Path, emulator: list[str], python: Path, variables: Mapping[str, str]
) -> None:
    """QEMU's -L serves root/ before the real files. There is none if Python does not run on this CPU."""
    (folder / "programs").mkdir(parents=True)
    text = output_of(
        [*emulator, python, "-I", "-S", Path(__file__).with_name("cpuinfo.py")], variables
    )
    if not text:
        return
    cpuinfo = folder / "root" / "proc" / "cpuinfo"
    cpuinfo.parent.mkdir(parents=True)
    cpuinfo.write_text(text)
    for name in _FILE_READERS:
        if program := shutil.which(name, path=variables["PATH"]):
            script = _REDIRECTING_READER.format(
                cpuinfo=shlex.quote(str(cpuinfo)), program=shlex.quote(program)
            )
            _write_script(folder / "programs" / name, script)
    if lscpu := shutil.which("lscpu", path=variables["PATH"]):
        command = shlex.join([*emulator, "-L", str(folder / "root"), lscpu])
        _write_script(folder / "programs" / "lscpu", f'exec {command} "$@"\n')


def _write_script(path: Path, commands: str) -> None:
    path.write_text(f"#!/bin/sh\n{commands}")
    path.chmod(0o755)
