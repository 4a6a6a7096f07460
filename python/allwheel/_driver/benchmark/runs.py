"""Runs benchmark-command on any number of wheels, and reads two clocks: ours, and its last line."""

from __future__ import annotations

import math
import os
import re
import shutil
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from ..commands import Variables, must_run
from ..environments import base_variables
from ..output import StageError, Step
from ..protocol import ApplicationPlan, BuildPlan
from ..verify.loader_log import LoaderLog
from ..verify.testbed import Testbed
from .rounds import Reading


@dataclass(frozen=True)
class TimedWheel:
    """A wheel that takes turns in a benchmark, and the level that it is run on."""

    name: str
    path: str
    level: str
    may_fail: bool = False
    """Its failure ends its own turns, and not the job."""
    others: list[str] = field(default_factory=list)
    """Wheels of other packages, installed with it."""


class BenchmarkBed(Testbed):
    """The tests' environment, copied for each wheel. All run at one path: paths affect speed."""

    def __init__(
        self, plan: BuildPlan | ApplicationPlan, wheel: Path, *, in_workload: bool = True
    ) -> None:
        super().__init__(plan.verify, plan.workspace.benchmark_environments, wheel)
        self._workload = plan.workspace.workload if plan.has_workload and in_workload else None
        self._original = self.folder / "original"
        self._as_copied: object = None

    def set_up(self, step: Step) -> None:
        try:
            super().set_up(step)
        except StageError:
            if not self.plan.fallback:
                raise
            step.say(
                "log", "The project's own test set-up failed, so the benchmark goes without it."
            )
            self.plan = self.plan.without_inherited_tests()
            super().set_up(step)
        self.venv.install(
            step, "benchmark-requires", self.plan.benchmark_requires, self.variables(step)
        )

    def prepare(self, step: Step) -> None:
        """Makes the environment that is copied. It is the only part that needs the network."""
        if not self._original.exists():
            self.set_up(step)
            self.venv.folder.rename(self._original)

    def install(self, step: Step, wheel: TimedWheel) -> None:
        """Gives the wheel its copy of the environment, and switches to that."""
        copy, variables = self.switch_to(wheel), base_variables(self.workspace)
        shutil.rmtree(copy, ignore_errors=True)
        must_run(
            step,
            "copying the environment",
            ["cp", "-al", self._original, copy],
            variables,
            self.folder,
        )
        flags = ["--quiet", "--offline", "--no-cache", "--no-deps", "--reinstall"]
        self.venv.install(step, "the wheel", [*flags, wheel.path, *wheel.others], variables)

    def switch_to(self, wheel: TimedWheel) -> Path:
        """Makes the wheel's copy of the environment the current one, and returns it."""
        self.wheel, copy = Path(wheel.path), self.folder / f"for-{wheel.name}"
        self.venv.folder.unlink(missing_ok=True)
        self.venv.folder.symlink_to(copy)
        return copy

    def refresh_sources(self) -> None:
        """A workload can be large, so it is copied again only after a run that changed it."""
        if not self._workload:
            super().refresh_sources()
        elif self._as_copied != _listing(self.cwd):
            shutil.rmtree(self.cwd, ignore_errors=True)
            shutil.copytree(self._workload, self.cwd, symlinks=True)
            self._as_copied = _listing(self.cwd)

    def require(
        self,
        step: Step,
        option: str,
        command: str,
        variables: Variables,
        seconds: float | None,
        stdout: IO[bytes] | None = None,
    ) -> None:
        """Runs a command for its effects. It must succeed within `seconds`."""
        done = self.run(step, command, variables, seconds=seconds, stdout=stdout)
        if done.status != 0:
            raise self.failure(step, option, command, done)

    def has_own_file(self, loaded: set[str]) -> bool:
        """Whether one of these files is the current wheel's."""
        with zipfile.ZipFile(self.wheel) as wheel:
            # What lies in NAME.data/SCHEME/ is installed without those two folders.
            endings = tuple(
                re.sub(r"^([^/]+\.data/[^/]+/)?", "/", name) for name in wheel.namelist()
            )
        environment = f"{self.venv.folder.resolve()}/"
        paths = map(os.path.realpath, loaded)
        return any(path.startswith(environment) and path.endswith(endings) for path in paths)


def _listing(folder: Path) -> dict[Path, int]:
    paths = (path for path in folder.rglob("*") if "__pycache__" not in path.parts)
    return {path: 0 if path.is_dir() else path.lstat().st_ctime_ns for path in paths}


class Benchmark:
    """Runs the wheels one at a time, and keeps their readings and failures."""

    def __init__(self, plan: BuildPlan | ApplicationPlan, wheels: list[TimedWheel]) -> None:
        self._plan = plan
        self._wheels = {each.name: each for each in wheels}
        self._bed = BenchmarkBed(plan, Path(wheels[0].path))
        self._variables: Variables = {}
        self.readings: dict[str, list[Reading]] = {}
        self.failed: list[str] = []

    @contextmanager
    def _turn_of(self, wheel: TimedWheel) -> Iterator[Step]:
        """Drops the wheel if its turn fails and it may."""
        step = Step("benchmark", wheel.level)
        try:
            yield step
        except StageError as error:
            if not wheel.may_fail:
                raise
            step.say("log", f"{wheel.name}: {error}")
            self.failed.append(wheel.name)

    def warm_up(self, patience: float | None) -> bool:
        """Runs each once, to compile bytecode and fill caches. False if none was loaded.

        A wheel that may fail has `patience` seconds for it, in case it never ends.
        """
        bed, command = self._bed, self._plan.benchmark_command
        loaded, loader = False, LoaderLog(bed.folder / "loader")
        for wheel in self._wheels.values():
            with self._turn_of(wheel) as step, Path(os.devnull).open("wb") as nowhere:
                bed.install(step, wheel)
                self._variables = bed.variables(step)
                variables = {**self._variables, "ALLWHEEL_LEVEL": wheel.level, **loader.start()}
                seconds = patience if wheel.may_fail else None
                bed.require(step, "benchmark-command", command, variables, seconds, nowhere)
                loaded |= bed.has_own_file(loader.files())
        return loaded

    def drop_differing(self) -> list[str]:
        """Drops and returns those on which compare-command prints other text than on the first."""
        bed, outputs = BenchmarkBed(self._plan, self._bed.wheel, in_workload=False), {}
        command = self._plan.verify.compare_command
        for name, wheel in self._wheels.items():
            if name not in self.failed:
                bed.switch_to(wheel)
                variables = {
                    "PYTHONHASHSEED": "0",
                    **self._variables,
                    "ALLWHEEL_LEVEL": wheel.level,
                }
                with self._turn_of(wheel) as step:
                    outputs[name], _ = bed.output_of(step, "compare-command", command, variables)
        differing = [name for name, text in outputs.items() if text != next(iter(outputs.values()))]
        self.failed += differing
        return differing

    def stated_seconds(self, name: str) -> float:
        """One run's seconds by its own account, or by our clock if that cannot be right."""
        reading = self._run(self._wheels[name])
        if not reading:
            return math.inf
        self.readings.setdefault(name, []).append(reading)
        return reading.stated if reading.stated and reading.is_possible else reading.elapsed

    def elapsed_seconds(self, name: str) -> float:
        """One run's seconds by our clock."""
        reading = self._run(self._wheels[name])
        return reading.elapsed if reading else math.inf

    def _run(self, wheel: TimedWheel) -> Reading | None:
        """None if the wheel has failed."""
        if wheel.name not in self.failed:
            self._bed.switch_to(wheel)
            variables = {**self._variables, "ALLWHEEL_LEVEL": wheel.level}
            command, stated = self._plan.benchmark_command, None
            with self._turn_of(wheel) as step:
                output, elapsed = self._bed.output_of(step, "benchmark-command", command, variables)
                with suppress(ValueError):
                    stated = float(output.strip().rpartition(b"\n")[2])
                printed = "" if stated is None else f", and it printed {stated:.4g}"
                step.say("log", f"{wheel.name}: {elapsed:.4g} s{printed}")
                return Reading(elapsed, stated)
        return None
