"""Runs benchmark-command on each level's ordinary wheel, and reads two clocks: ours, and its own last line."""

from __future__ import annotations

import os
import zipfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ..output import Step
from ..protocol import BuildPlan
from ..verify.loader_log import LoaderLog
from ..verify.testbed import Testbed
from .builder import LevelWheel

# Allows for a time that was rounded up.
_SLACK_SECONDS = 0.05


@dataclass(frozen=True)
class Reading:
    elapsed: float
    stated: float | None
    """The last line of its output, if that is a number."""

    @property
    def is_possible(self) -> bool:
        """No part of a run takes longer than the whole."""
        return self.stated is not None and 0 < self.stated <= self.elapsed + _SLACK_SECONDS


class Benchmark:
    def __init__(self, plan: BuildPlan, wheels: list[LevelWheel]) -> None:
        self._plan = plan
        self._testbeds = {
            wheel.level.name: Testbed(plan.verify, plan.workspace.folder_of(wheel.level) / "testbed", wheel.path)
            for wheel in wheels
        }
        self.levels = list(self._testbeds)
        self.readings: dict[str, list[Reading]] = {level: [] for level in self.levels}
        self.used_stated = False

    def warm_up(self, step: Step) -> bool:
        """The first run compiles bytecode and fills caches. False if it loaded the wheel on no level."""
        loaded = False
        for level, testbed in self._testbeds.items():
            testbed.set_up(step)
            loader = LoaderLog(testbed.folder / "loader")
            self._run(level, loader.start())
            loaded |= self._has_own_file(testbed, loader.files())
        return loaded

    def stated_seconds(self, level: str) -> float:
        """The elapsed time, if what it states cannot be its seconds."""
        reading = self._run(level, {})
        self.readings[level].append(reading)
        self.used_stated |= reading.is_possible
        return reading.stated if reading.stated and reading.is_possible else reading.elapsed

    def elapsed_seconds(self, level: str) -> float:
        return self._run(level, {}).elapsed

    def _run(self, level: str, more_variables: dict[str, str]) -> Reading:
        step, testbed = Step("benchmark", level), self._testbeds[level]
        variables = {**testbed.variables(step), "ALLWHEEL_LEVEL": level, **more_variables}
        output, elapsed = testbed.output_of(step, "benchmark-command", self._plan.benchmark_command, variables)
        stated = None
        with suppress(ValueError):
            stated = float(output.strip().rpartition(b"\n")[2])
        step.say("log", f"{elapsed:.4g} s" + ("" if stated is None else f", and it printed {stated:.4g}"))
        return Reading(elapsed, stated)

    def _has_own_file(self, testbed: Testbed, loaded: set[str]) -> bool:
        environment = testbed.venv.folder.resolve()
        installed = [str(path) for path in (Path(file).resolve() for file in loaded) if environment in path.parents]
        with zipfile.ZipFile(testbed.wheel) as wheel:
            for name in wheel.namelist():
                # What lies in NAME.data/SCHEME/ is installed without those two folders.
                ending = os.sep + (name.split("/", 2)[-1] if name.partition("/")[0].endswith(".data") else name)
                if any(path.endswith(ending) for path in installed):
                    return True
        return False
