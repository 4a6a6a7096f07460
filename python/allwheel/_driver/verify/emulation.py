"""Runs commands of the test environment on an emulated CPU, and says whose fault a failure there is."""

from __future__ import annotations

import json
import shlex
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..commands import Done
from ..environments import find_tool
from ..output import StageError, Step
from ..protocol import LevelPlan
from .subject import Subject

_SHORT_RUN_SECONDS = 120


@dataclass(frozen=True)
class Observation:
    done: Done
    log: list[dict[str, Any]]
    levels: set[str]
    """What the forwarders chose."""


@dataclass(frozen=True)
class Obstacle:
    """Why an emulated run does not count."""

    note: str
    needs_newer_cpu: bool = False


def _too_old_for(dependency: str) -> Obstacle:
    return Obstacle(f"{dependency} itself needs a newer CPU", needs_newer_cpu=True)


class Emulator:
    def __init__(self, subject: Subject, step: Step, level: LevelPlan, variables: Mapping[str, str]) -> None:
        self.subject = subject
        self.step = step
        self.level = level
        self.cpu = (level.qemu_cpu or "").partition(",")[0]
        self.variables = variables
        self.qemu = find_tool(subject.workspace, f"qemu-{subject.workspace.arch}")

    @property
    def unavailable(self) -> str:
        if not self.cpu:
            return "QEMU has no such CPU"
        return "" if self.qemu else "not emulated: QEMU is not installed"

    def attempt(self, command: str, seconds: float = _SHORT_RUN_SECONDS) -> tuple[Done, Obstacle | None]:
        """Runs a command that passes natively. Returns why the run does not count, if it does not.

        Raises StageError if the wheel is at fault.
        """
        seen = self._observe(command, seconds)
        fault = next((entry for entry in seen.log if "instruction" in entry and self._is_own(entry)), None)
        if fault:
            place = f"{self.subject.own_name(fault['file'])} at offset {fault['offset']:#x}"
            cause = f'on an emulated {self.cpu}, {place} died with "Illegal instruction"'
            raise StageError(self.step, cause, seen.done.tail, instruction=fault["instruction"])
        if seen.done.status is None:
            return seen.done, Obstacle(f"the budget of {seconds:g} s for emulation ran out")
        if seen.done.status:
            return seen.done, self._excuse(command, seconds, seen)
        loads = [entry["emulated"] for entry in seen.log if self._is_own(entry)]
        if not loads or not all(loads) or seen.levels - {self.level.name}:
            return seen.done, Obstacle("the command did not load the wheel on the emulated CPU alone")
        return seen.done, None

    def _is_own(self, entry: Mapping[str, Any]) -> bool:
        return self.subject.own_name(entry["file"]) is not None

    def _excuse(self, command: str, seconds: float, seen: Observation) -> Obstacle:
        site = f"{self.subject.testbed.venv.site_packages}/"
        for entry in seen.log:
            if "instruction" in entry:
                owner = entry["file"].removeprefix(site).partition("/")[0] or Path(entry["file"]).name
                return _too_old_for(owner.partition(".")[0])
        if self._observe("python -c pass", _SHORT_RUN_SECONDS).done.status:
            return _too_old_for("this Python")
        imported = [entry for entry in seen.log if "module" in entry and entry["file"].startswith(site)]
        own = {entry["module"].partition(".")[0] for entry in imported if self._is_own(entry)}
        own |= {binary.path.partition("/")[0] for binary in self.subject.binaries}
        for package in sorted({entry["module"].partition(".")[0] for entry in imported} - own):
            importing = shlex.join(["python", "-c", f"import {package}"])
            on_old_cpu = self._observe(importing, _SHORT_RUN_SECONDS).done.status
            if on_old_cpu and not self.subject.run(self.step, importing, self.variables).status:
                return _too_old_for(package)
        self.step.say("log", "Running it again on QEMU's newest CPU, to tell the old CPU from the emulator.")
        if self._observe(command, seconds, control=True).done.status != 0:
            return Obstacle("it fails under QEMU on any CPU, with no illegal instruction")
        if self._observe(command, seconds).done.status == 0:
            return Obstacle("it fails now and then under QEMU, with no illegal instruction")
        raise StageError(
            self.step,
            f"on an emulated {self.cpu} the command {seen.done.ending}, though it passes on newer CPUs. "
            "If the fault is a test's and not the wheel's, set --no-emulated-tests.",
            seen.done.tail,
        )

    def _observe(self, command: str, seconds: float, *, control: bool = False) -> Observation:
        log = self.subject.testbed.folder / "watch.jsonl"
        log.write_bytes(b"")
        forced = self.level.name if control or self.level.force_under_qemu else ""
        variables = {**self.subject.traced(self.variables, forced), "_ALLWHEEL_WATCH": str(log)}
        with self._python_on("max" if control else str(self.level.qemu_cpu), variables):
            done = self.subject.run(self.step, command, variables, seconds)
        return Observation(done, list(map(json.loads, log.read_bytes().splitlines())), self.subject.levels_loaded())

    @contextmanager
    def _python_on(self, cpu: str, variables: Mapping[str, str]) -> Iterator[None]:
        """QEMU's children run on the real CPU, so the environment's python itself starts the emulator each time."""
        venv = self.subject.testbed.venv
        link, real = venv.python.readlink(), venv.python.resolve()
        ours = shlex.join(f"{name}={variables[name]}" for name in ("_ALLWHEEL_TRACE", "_ALLWHEEL_WATCH"))
        shutil.copyfile(Path(__file__).with_name("watch.py"), venv.site_packages / "_allwheel_watch.py")
        hook = venv.site_packages / "_allwheel_watch.pth"
        hook.write_text("import _allwheel_watch; _allwheel_watch.start()\n")
        venv.python.unlink()
        venv.python.write_text(
            f"#!/bin/sh\nexport {ours} _ALLWHEEL_EMULATED=$$\nunset OPENBLAS_CORETYPE\n"
            f'exec {shlex.join([str(self.qemu), "-cpu", cpu])} -0 "$0" {shlex.quote(str(real))} "$@"\n'
        )
        venv.python.chmod(0o755)
        try:
            yield
        finally:
            hook.unlink()
            venv.python.unlink()
            venv.python.symlink_to(link)
