"""Learns what a build reads from outside its source, so that its result is kept only as long as that stays the same."""

from __future__ import annotations

import hashlib
import json
import os
import re
import shutil
import stat
import subprocess
from collections.abc import Mapping
from pathlib import Path

from ..commands import output_of
from ..protocol import Workspace

_SLOTS = 2**20
_NOT_FILES = ("/proc/", "/sys/", "/dev/")
_LARGEST_HASHED = 2**22
# One edits the build's own binaries, and the other reports on the system's libraries, which the cache's key has.
_HARMLESS_WHEN_STATIC = ("patchelf", "ldconfig")
# Linked to this C library, it would ask for symbol versions, and stop any program that brings an older one or musl.
_FOR_ANY_C_LIBRARY = ("-nostdlib", "-Wl,--no-as-needed", "-l:libdl.so.2", "-lgcc")


class UntraceableError(Exception):
    """The build's inputs are not all known. The text continues "the build ..."."""


class Tracer:
    """Runs csrc/tracer in each process of the build."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        folder = workspace.work / "tracer"
        self._library, self._log, self._seen = (folder / name for name in ("tracer.so", "log", "seen"))
        self._search_paths: list[str] = []

    def start(self) -> None:
        self._library.parent.mkdir()
        compiler = shutil.which("cc") or shutil.which("gcc") or shutil.which("clang")
        # LD_PRELOAD has no quoting.
        if not compiler or re.search(r"[\s:$]", str(self._library)):
            return
        with self._seen.open("wb") as table:
            table.truncate(8 * _SLOTS)
        self._log.touch()
        paths = {"SELF": self._library, "LOG": self._log, "SEEN": self._seen}
        macros = [f"-D{name}={json.dumps(str(path), ensure_ascii=False)}" for name, path in paths.items()]
        source = self._workspace.toolbox / "tracer" / "tracer.c"
        command = [compiler, "-shared", "-fPIC", f"-DSLOTS={_SLOTS}", *macros, str(source), "-o", str(self._library)]
        if subprocess.run([*command, *_FOR_ANY_C_LIBRARY], capture_output=True, check=False).returncode == 0:
            # The compiler may be for another system than the programs here, such as one of a package manager.
            trial = subprocess.run(["/bin/sh", "-c", ":"], env=self.added_to({}), capture_output=True, check=False)
            if trial.returncode or trial.stderr:
                self._library.unlink()

    def added_to(self, variables: Mapping[str, str]) -> dict[str, str]:
        if not self._library.exists():
            return dict(variables)
        for name in ("PATH", "LD_LIBRARY_PATH"):
            self._search_paths += filter(os.path.isabs, variables.get(name, "").split(os.pathsep))
        return {**variables, "LD_PRELOAD": f"{variables.get('LD_PRELOAD', '')} {self._library}".lstrip()}

    def inputs(self) -> dict[str, str]:
        """The `state` of each path outside the build's own folders. A folder that was listed ends in a slash."""
        if not self._library.exists() or not self._log.exists():
            raise UntraceableError("could not be traced")
        entries = [(entry[0], entry[1:]) for entry in os.fsdecode(self._log.read_bytes()).split("\0") if entry]
        # The C library searches these without a call that the tracer sees.
        entries += [("d", folder) for folder in self._search_paths]
        outside: dict[str, set[str]] = {letter: set() for letter in "rwdx"}
        for letter, text in entries:
            if letter not in outside:
                raise UntraceableError(text)
            path = self._checked_program(text) if letter == "x" else text
            outside[letter].update(self._outside(path))
        started = self._library.stat().st_mtime
        for path in (outside["r"] | outside["x"]) - outside["w"]:
            if _changed_since(path, started):
                raise UntraceableError(f"read {path}, which changed meanwhile")
        files = {path.rstrip("/") or "/." for letter in "rwx" for path in outside[letter]}
        return {path: state(path) for path in sorted(files | {f"{folder}/" for folder in outside["d"]})}

    def _checked_program(self, name: str) -> str:
        path = shutil.which(name, path=os.pathsep.join(self._search_paths))
        if not path or Path(path).is_relative_to(self._workspace.toolbox):
            return name
        program = Path(path)
        kind = _kind(program)
        if not kind.startswith(b"\x7fELF") or program.stem in _HARMLESS_WHEN_STATIC:
            return path
        if "INTERP" not in output_of(["readelf", "-lW", path], os.environ):
            raise UntraceableError(f"ran {program.name}, which is linked statically")
        if kind != _kind(self._library) or program.stat().st_mode & (stat.S_ISUID | stat.S_ISGID):
            raise UntraceableError(f"ran {program.name}, which is setuid or for another architecture")
        return path

    def _outside(self, path: str) -> list[str]:
        workspace = self._workspace
        own = (f"{workspace.root}/", f"{workspace.project}/", f"{workspace.cache_folder}/", *_NOT_FILES)
        # Python checks each of these against its source.
        if not path.startswith("/") or "/__pycache__" in path or path.startswith(_NOT_FILES):
            return []
        # A link in the build's folders may lead out of them.
        for spelling in (path, os.path.realpath(path) if f"{path}/".startswith(own) else path):
            if not f"{spelling}/".startswith(own):
                return [spelling]
        return []


def state(path: str) -> str:
    """Differs if a build that reads this path could see anything different."""
    try:
        if path.endswith("/"):
            return _digest(os.fsencode("/".join(sorted({*os.listdir(path)} - {"__pycache__"}))))  # noqa: PTH208
        file = Path(path)
        facts = file.stat()
        kind = f"{facts.st_mode:o} {file.readlink() if file.is_symlink() else ''}"
        if not stat.S_ISREG(facts.st_mode):
            return kind
        if facts.st_size > _LARGEST_HASHED:
            return f"{kind} {facts.st_size} {facts.st_mtime_ns} {facts.st_ctime_ns}"
        return f"{kind} {_digest(file.read_bytes())}"
    except OSError as error:
        return f"error {error.errno}"


def _kind(path: Path) -> bytes:
    """Of an ELF file: its mark, word size and machine."""
    with path.open("rb") as file:
        header = file.read(20)
    return header[:5] + header[18:]


def _changed_since(path: str, moment: float) -> bool:
    try:
        facts = Path(path).stat()
    except OSError:
        return False
    # Installers make hard links, which count as a change of status. A date in the future says nothing.
    is_edited = facts.st_nlink == 1 or facts.st_mtime > moment
    return stat.S_ISREG(facts.st_mode) and facts.st_ctime > moment and is_edited


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
