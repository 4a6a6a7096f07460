"""Runs benchmark-command on any number of wheels, and reads two clocks: ours, and its own last line."""

from __future__ import annotations

import math
import os
import shutil
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from ..commands import must_run
from ..environments import base_variables
from ..output import StageError, Step
from ..protocol import ApplicationPlan, BuildPlan
from ..verify.loader_log import LoaderLog
from ..verify.testbed import Testbed

# Allows for a time that was rounded up.
_SLACK_SECONDS = 0.05


@dataclass(frozen=True)
class Entrant:
    """A wheel that takes its turn."""

    name: str
    wheel: str
    level: str
    may_fail: bool = False
    """Its failure ends its own turns, and not the job."""
    other_wheels: list[str] = field(default_factory=list)
    """Of other packages, installed with it."""


@dataclass(frozen=True)
class Reading:
    elapsed: float
    stated: float | None
    """The last line of its output, if that is a number."""

    @property
    def is_possible(self) -> bool:
        """No part of a run takes longer than the whole."""
        return self.stated is not None and 0 < self.stated <= self.elapsed + _SLACK_SECONDS


class Track(Testbed):
    """The tests' environment, with a copy for each wheel. Each runs at the same path, since paths affect speed."""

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

    def lay(self, step: Step) -> None:
        """The only part that needs the network."""
        if not self._original.exists():
            self.set_up(step)
            self.venv.folder.rename(self._original)

    def install(self, step: Step, entrant: Entrant) -> None:
        copy, variables = self._copy_for(entrant), base_variables(self.workspace)
        shutil.rmtree(copy, ignore_errors=True)
        must_run(
            step,
            "copying the environment",
            ["cp", "-al", self._original, copy],
            variables,
            self.folder,
        )
        self.switch_to(entrant)
        arguments = [
            "--quiet",
            "--offline",
            "--no-cache",
            "--no-deps",
            "--reinstall",
            entrant.wheel,
        ]
        arguments += entrant.other_wheels
        self.venv.install(step, "the wheel", arguments, variables)

    def switch_to(self, entrant: Entrant) -> None:
        self.wheel = Path(entrant.wheel)
        self.venv.folder.unlink(missing_ok=True)
        self.venv.folder.symlink_to(self._copy_for(entrant))

    def _copy_for(self, entrant: Entrant) -> Path:
        return self.folder / f"for-{entrant.name}"

    def refresh_sources(self, step: Step) -> None:
        """A workload can be large, so it is copied again only after a run that changed it."""
        if not self._workload:
            super().refresh_sources(step)
        elif self._as_copied != _listing(self.cwd):
            shutil.rmtree(self.cwd, ignore_errors=True)
            shutil.copytree(self._workload, self.cwd, symlinks=True)
            self._as_copied = _listing(self.cwd)

    def require(
        self,
        step: Step,
        option: str,
        command: str,
        variables: Mapping[str, str],
        seconds: float,
        stdout: IO[bytes] | None = None,
    ) -> None:
        """Runs a command for its effects. With 0 `seconds`, it has no limit."""
        done = self.run(step, command, variables, seconds=seconds or None, stdout=stdout)
        if done.status is None:
            raise StageError(step, f"{option} did not end in {seconds:.0f} s.")
        if done.status:
            raise self.failure(step, option, command, done)

    def has_own_file(self, loaded: set[str]) -> bool:
        environment = self.venv.folder.resolve()
        installed = [
            str(path)
            for path in (Path(file).resolve() for file in loaded)
            if environment in path.parents
        ]
        with zipfile.ZipFile(self.wheel) as wheel:
            for name in wheel.namelist():
                # What lies in NAME.data/SCHEME/ is installed without those two folders.
                ending = os.sep + (
                    name.split("/", 2)[-1] if name.partition("/")[0].endswith(".data") else name
                )
                if any(path.endswith(ending) for path in installed):
                    return True
        return False


def _listing(folder: Path) -> dict[Path, int]:
    paths = (path for path in folder.rglob("*") if "__pycache__" not in path.parts)
    return {path: 0 if path.is_dir() else path.lstat().st_ctime_ns for path in paths}


class Benchmark:
    def __init__(self, plan: BuildPlan | ApplicationPlan, entrants: list[Entrant]) -> None:
        self._plan = plan
        self._command = plan.benchmark_command
        self._entrants = {each.name: each for each in entrants}
        self._track = Track(plan, Path(entrants[0].wheel))
        self._variables: dict[str, str] = {}
        self.readings: dict[str, list[Reading]] = {name: [] for name in self._entrants}
        self.used_stated = False
        self.failed: list[str] = []

    def warm_up(self, seconds: float) -> bool:
        """The first run compiles bytecode and fills caches. False if it loaded none of the wheels.

        One that may fail has `seconds` for it, in case it never ends.
        """
        loaded, loader = False, LoaderLog(self._track.folder / "loader")
        for entrant in self._entrants.values():
            step = Step("benchmark", entrant.level)
            try:
                self._track.install(step, entrant)
                self._variables = self._track.variables(step)
                variables = {**self._variables, "ALLWHEEL_LEVEL": entrant.level, **loader.start()}
                limit = seconds if entrant.may_fail else 0
                with Path(os.devnull).open("wb") as nowhere:
                    self._track.require(
                        step, "benchmark-command", self._command, variables, limit, nowhere
                    )
            except StageError as error:
                self._retire(entrant, error)
            else:
                loaded |= self._track.has_own_file(loader.files())
        return loaded

    def retire_differing(self) -> list[str]:
        """Those on which compare-command prints something else than on the first."""
        track, outputs = Track(self._plan, self._track.wheel, in_workload=False), {}
        for entrant in (each for each in self._entrants.values() if each.name not in self.failed):
            track.switch_to(entrant)
            variables = {"PYTHONHASHSEED": "0", **self._variables, "ALLWHEEL_LEVEL": entrant.level}
            step, command = Step("benchmark", entrant.level), self._plan.verify.compare_command
            try:
                outputs[entrant.name] = track.output_of(
                    step, "compare-command", command, variables
                )[0]
            except StageError as error:
                self._retire(entrant, error)
        differing = [
            name for name, output in outputs.items() if output != next(iter(outputs.values()))
        ]
        self.failed += differing
        return differing

    def stated_seconds(self, name: str) -> float:
        """The elapsed time, if what it states cannot be its seconds."""
        reading = self._turn(name)
        if not reading:
            return math.inf
        self.readings[name].append(reading)
        self.used_stated |= reading.is_possible
        return reading.stated if reading.stated and reading.is_possible else reading.elapsed

    def elapsed_seconds(self, name: str) -> float:
        reading = self._turn(name)
        return reading.elapsed if reading else math.inf

    def _turn(self, name: str) -> Reading | None:
        try:
            return None if name in self.failed else self._run(self._entrants[name])
        except StageError as error:
            self._retire(self._entrants[name], error)
            return None

    def _retire(self, entrant: Entrant, error: StageError) -> None:
        if not entrant.may_fail:
            raise error
        error.step.say("log", f"{entrant.name}: {error}")
        self.failed.append(entrant.name)

    def _run(self, entrant: Entrant) -> Reading:
        step = Step("benchmark", entrant.level)
        self._track.switch_to(entrant)
        variables = {**self._variables, "ALLWHEEL_LEVEL": entrant.level}
        output, elapsed = self._track.output_of(step, "benchmark-command", self._command, variables)
        stated = None
        with suppress(ValueError):
            stated = float(output.strip().rpartition(b"\n")[2])
        printed = "" if stated is None else f", and it printed {stated:.4g}"
        step.say("log", f"{entrant.name}: {elapsed:.4g} s{printed}")
        return Reading(elapsed, stated)
