"""Runs commands of the test environment on an emulated CPU, and says whose fault a failure there is."""

from __future__ import annotations

import json
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..commands import Done
from ..environments import find_tool
from ..output import StageError, Step
from ..protocol import LevelPlan
from .machine import emulated_machine
from .subject import Subject

_SHORT_RUN_SECONDS = 120


@dataclass(frozen=True)
class Observation:
    done: Done
    log: list[dict[str, Any]]
    levels: set[str]
    """What the forwarders chose."""
    loaded: set[str]
    """The wheel's files."""


@dataclass(frozen=True)
class Obstacle:
    """Why an emulated run does not count."""

    note: str
    needs_newer_cpu: bool = False


_EMULATORS_FAULT = Obstacle("it fails under QEMU on any CPU, with no illegal instruction")


def _too_old_for(dependency: str) -> Obstacle:
    return Obstacle(f"{dependency} itself needs a newer CPU", needs_newer_cpu=True)


class Emulator:
    def __init__(
        self, subject: Subject, step: Step, level: LevelPlan, variables: Mapping[str, str]
    ) -> None:
        self.subject = subject
        self.step = step
        self.level = level
        self.cpu = (level.qemu_cpu or "").partition(",")[0]
        self.restored: list[str] = []
        """The features that were cut from the CPU and had to be put back, by the audit's names."""
        self.note = ""
        self.variables = variables
        self._model = level.qemu_cpu or ""
        self.qemu = find_tool(subject.workspace, f"qemu-{subject.workspace.arch}")

    @property
    def unavailable(self) -> str:
        if not self.cpu:
            return "QEMU has no such CPU"
        return "" if self.qemu else "not emulated: QEMU is not installed"

    def attempt(
        self, command: str, seconds: float = _SHORT_RUN_SECONDS
    ) -> tuple[Observation, Obstacle | None]:
        """Runs a command that passes natively. Returns why the run does not count, if it does not.

        Raises StageError if the wheel is at fault.
        """
        seen, obstacle = self._attempt(command, seconds)
        settings = self._model.split(",")
        cut = [each[1:].upper() for each in settings if each.startswith("-")]
        if not (obstacle and obstacle.needs_newer_cpu and cut):
            return seen, obstacle
        # Conda's Pythons need SSE3, for one. The CPU as it was sold still shows all the rest.
        self._model = ",".join(each for each in settings if not each.startswith("-"))
        seen, remaining = self._attempt(command, seconds)
        if remaining and remaining.needs_newer_cpu:
            self._model = ",".join(settings)
        else:
            self.restored, self.note = cut, f"with {', '.join(cut)}, since {obstacle.note}"
        return seen, remaining

    def _attempt(self, command: str, seconds: float) -> tuple[Observation, Obstacle | None]:
        seen = self._observe(command, seconds)
        fault = next(
            (entry for entry in seen.log if "instruction" in entry and self._is_own(entry)), None
        )
        if fault and self.subject.own_name(fault["file"]) in self.subject.publishers_files:
            return seen, _too_old_for("the published wheel")
        if fault:
            place = f"{self.subject.own_name(fault['file'])} at offset {fault['offset']:#x}"
            cause = f'on an emulated {self.cpu}, {place} died with "Illegal instruction"'
            raise StageError(self.step, cause, seen.done.tail, instruction=fault["instruction"])
        if seen.done.status is None:
            return seen, Obstacle(f"the budget of {seconds:g} s for emulation ran out")
        if seen.done.status:
            obstacle = self._excuse(command, seconds, seen)
            if obstacle is not _EMULATORS_FAULT:
                return seen, obstacle
            # To serve the file, QEMU also stands in for the folders / and /proc, which a test may list.
            self.step.say("log", "Running it again with the real /proc/cpuinfo.")
            seen = self._observe(command, seconds, with_cpuinfo=False)
            if seen.done.status != 0:
                return seen, obstacle
        loads = [entry["emulated"] for entry in seen.log if self._is_own(entry)]
        if not loads or not all(loads) or seen.levels - {self.level.name}:
            return seen, Obstacle("the command did not load the wheel on the emulated CPU alone")
        return seen, None

    def repeat(self, command: str, seconds: float, forced_level: str) -> Done:
        """Runs a command on this CPU with whichever wheel is installed, and judges nothing."""
        return self._observe(command, seconds, forced=forced_level).done

    def _is_own(self, entry: Mapping[str, Any]) -> bool:
        return self.subject.own_name(entry["file"]) is not None

    def _excuse(self, command: str, seconds: float, seen: Observation) -> Obstacle:
        site = f"{self.subject.testbed.venv.site_packages}/"
        for entry in seen.log:
            if "instruction" in entry:
                owner = (
                    entry["file"].removeprefix(site).partition("/")[0] or Path(entry["file"]).name
                )
                return _too_old_for(owner.partition(".")[0])
        if self._observe("python -c pass", _SHORT_RUN_SECONDS).done.status:
            return _too_old_for("this Python")
        imported = [
            entry for entry in seen.log if "module" in entry and entry["file"].startswith(site)
        ]
        own = {entry["module"].partition(".")[0] for entry in imported if self._is_own(entry)}
        own |= {binary.path.partition("/")[0] for binary in self.subject.binaries}
        for package in sorted({entry["module"].partition(".")[0] for entry in imported} - own):
            importing = shlex.join(["python", "-c", f"import {package}"])
            on_old_cpu = self._observe(importing, _SHORT_RUN_SECONDS).done.status
            if on_old_cpu and not self.subject.run(self.step, importing, self.variables).status:
                return _too_old_for(package)
        self.step.say(
            "log", "Running it again on QEMU's newest CPU, to tell the old CPU from the emulator."
        )
        if self._observe(command, seconds, control=True).done.status != 0:
            return _EMULATORS_FAULT
        if self._observe(command, seconds).done.status == 0:
            return Obstacle("it fails now and then under QEMU, with no illegal instruction")
        if self.subject.publishers_files and self.level.name == self.subject.plan.levels[0].name:
            return _too_old_for("the published wheel")
        raise StageError(
            self.step,
            f"on an emulated {self.cpu} the command {seen.done.ending}, though it passes on newer"
            " CPUs. If the fault is a test's and not the wheel's, set --no-emulated-tests.",
            seen.done.tail,
        )

    def _observe(
        self,
        command: str,
        seconds: float,
        *,
        control: bool = False,
        with_cpuinfo: bool = True,
        forced: str = "",
    ) -> Observation:
        subject = self.subject
        log = subject.testbed.folder / "watch.jsonl"
        log.write_bytes(b"")
        if not forced and (control or self.level.force_under_qemu):
            forced = self.level.name
        watched = {**subject.traced(self.variables, forced), "_ALLWHEEL_WATCH": str(log)}
        cpu = "max" if control else self._model
        with emulated_machine(
            subject.testbed, str(self.qemu), cpu, watched, with_cpuinfo=with_cpuinfo
        ) as variables:
            done = subject.run(self.step, command, variables, seconds)
        entries = list(map(json.loads, log.read_bytes().splitlines()))
        # An entry with a module's name is only an attempt to import it.
        loaded = subject.own_names(entry["file"] for entry in entries if "module" not in entry)
        return Observation(
            done, entries, subject.levels_loaded(), loaded | subject.variants_loaded()
        )
