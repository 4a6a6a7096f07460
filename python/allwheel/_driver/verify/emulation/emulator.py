"""Runs a command on an emulated CPU, and says whose fault a failure there is."""

from __future__ import annotations

import json
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...commands import Done
from ...environments import find_tool
from ...output import StageError, Step
from ...protocol import EmulatedPass, LevelPlan
from ..wheel import WheelUnderTest
from .machine import emulated_machine

_SHORT_RUN_SECONDS = 120


@dataclass(frozen=True)
class Obstacle:
    """Why an emulated run does not count, although the wheel is not at fault."""

    note: str
    needs_newer_cpu: bool = False


def _too_old_for(dependency: str) -> Obstacle:
    return Obstacle(f"{dependency} itself needs a newer CPU", needs_newer_cpu=True)


class Emulator:
    """The emulated CPU of `cpu_level`, on which the wheel's variants for `level` must load."""

    done: Done
    """How the last attempt ended."""
    _log: list[dict[str, Any]]
    """What watch.py wrote in the last run."""

    def __init__(self, wheel: WheelUnderTest, cpu_level: LevelPlan, level: str) -> None:
        self.level = level
        self.step = Step("emulate", cpu_level.name)
        self.note = ""
        self._wheel = wheel
        self._model = cpu_level.qemu_cpu or ""
        self._forced = level if cpu_level.force_under_qemu else ""
        self._qemu = find_tool(wheel.workspace, f"qemu-{wheel.workspace.arch}")
        self._restored: list[str] = []
        """The features that were cut from the CPU and had to be put back, by the audit's names."""
        self.cpu = self._model.partition(",")[0]

    @property
    def unavailable(self) -> str:
        """Why nothing can run here, if that is so."""
        if not self.cpu:
            return "QEMU has no such CPU"
        return "" if self._qemu else "not emulated: QEMU is not installed"

    def attempt(self, command: str, seconds: float) -> Obstacle | None:
        """Runs a command that passes natively. Returns why the run does not count, if it does not.

        Raises StageError if the wheel is at fault.
        """
        obstacle = self._attempt(command, seconds)
        model, settings = self._model, self._model.split(",")
        cut = [each[1:].upper() for each in settings if each.startswith("-")]
        if not (obstacle and obstacle.needs_newer_cpu and cut):
            return obstacle
        # Conda's Pythons need SSE3, for one. The CPU as it was sold still shows all the rest.
        self._model = ",".join(each for each in settings if not each.startswith("-"))
        remaining = self._attempt(command, seconds)
        if remaining and remaining.needs_newer_cpu:
            self._model = model
        else:
            self._restored, self.note = cut, f"with {', '.join(cut)}, since {obstacle.note}"
        return remaining

    def attempt_imports(self, **request: list[str]) -> Obstacle | None:
        """An attempt with probes/importer.py."""
        return self.attempt(self._wheel.probe_command("importer.py", **request), _SHORT_RUN_SECONDS)

    def record_pass(self, cpu_level: str) -> None:
        """Records the last attempt, a passing run of the tests, as evidence for the audit."""
        self._wheel.emulated_passes.append(
            EmulatedPass(self.level, cpu_level, self._loaded, self._restored)
        )

    def run(
        self,
        command: str,
        seconds: float = _SHORT_RUN_SECONDS,
        level: str = "",
        *,
        model: str = "",
        with_cpuinfo: bool = True,
    ) -> Done:
        """Runs a command with whichever wheel is installed, and judges nothing."""
        wheel = self._wheel
        log = wheel.folder / "watch.jsonl"
        log.write_bytes(b"")
        watched = {**wheel.traced(level or self._forced), "_ALLWHEEL_WATCH": str(log)}
        qemu = [str(self._qemu), "-cpu", model or self._model]
        with emulated_machine(wheel, qemu, watched, with_cpuinfo=with_cpuinfo) as variables:
            done = wheel.run(self.step, command, variables, seconds=seconds)
        self._log = list(map(json.loads, log.read_bytes().splitlines()))
        return done

    def _attempt(self, command: str, seconds: float) -> Obstacle | None:
        wheel = self._wheel
        self.done = self.run(command, seconds)
        for entry in self._log:
            if "instruction" in entry and (file := wheel.own_file(entry["file"])):
                lowest = [each.variants.get(each.level, each.path) for each in wheel.binaries]
                if wheel.given.lowest_is_published and file in lowest:
                    return _too_old_for("the published wheel")
                cause = (
                    f"on an emulated {self.cpu}, {file} at offset {entry['offset']:#x} "
                    'died with "Illegal instruction"'
                )
                raise StageError(self.step, cause, self.done.tail, instruction=entry["instruction"])
        if self.done.status is None:
            return Obstacle(f"the budget of {seconds:g} s for emulation ran out")
        if self.done.status:
            if dependency := self._dependency_at_fault():
                return _too_old_for(dependency)
            self.step.say(
                "log",
                "Running it again on QEMU's newest CPU, to tell the old CPU from the emulator.",
            )
            if self.run(command, seconds, self.level, model="max").status == 0:
                return self._blame_the_old_cpu(command, seconds)
            # To serve the file, QEMU also stands in for / and /proc, which a test may list.
            self.step.say("log", "Running it again with the real /proc/cpuinfo.")
            self.done = self.run(command, seconds, with_cpuinfo=False)
            if self.done.status != 0:
                return Obstacle("it fails under QEMU on any CPU, with no illegal instruction")

        own = [entry for entry in self._log if wheel.own_file(entry["file"])]
        if {entry["emulated"] for entry in own} != {True} or wheel.levels_loaded() - {self.level}:
            return Obstacle("the command did not load the wheel on the emulated CPU alone")
        # An entry with a module's name is only an attempt to import it.
        files = wheel.own_files(entry["file"] for entry in own if "module" not in entry)
        self._loaded = sorted(files | wheel.variants_loaded())
        return None

    def _dependency_at_fault(self) -> str:
        """What else in the run that just failed needs a newer CPU: Python, a package or nothing."""
        wheel, log = self._wheel, self._log
        site = f"{wheel.venv.site_packages}/"
        for file in (entry["file"] for entry in log if "instruction" in entry):
            owner: str = file.removeprefix(site).partition("/")[0] or Path(file).name
            return owner.partition(".")[0] or owner
        if self.run("python -c pass").status:
            return "this Python"
        imported = {
            entry["file"]: entry["module"].partition(".")[0]
            for entry in log
            if "module" in entry and entry["file"].startswith(site)
        }
        own = {package for file, package in imported.items() if wheel.own_file(file)}
        own |= {binary.path.partition("/")[0] for binary in wheel.binaries}
        for package in sorted(set(imported.values()) - own):
            command = shlex.join(["python", "-c", f"import {package}"])
            if self.run(command).status and not wheel.run(self.step, command, wheel.environ).status:
                return str(package)
        return ""

    def _blame_the_old_cpu(self, command: str, seconds: float) -> Obstacle:
        """For a command that failed here and passes on the newest CPU. Raises if that repeats."""
        if self.run(command, seconds).status == 0:
            return Obstacle("it fails now and then under QEMU, with no illegal instruction")
        if self._wheel.given.lowest_is_published and self.level == self._wheel.lowest:
            return _too_old_for("the published wheel")
        raise StageError(
            self.step,
            f"on an emulated {self.cpu} the command {self.done.ending}, though it passes on newer "
            "CPUs. If the fault is a test's and not the wheel's, set --no-emulated-tests.",
            self.done.tail,
        )
