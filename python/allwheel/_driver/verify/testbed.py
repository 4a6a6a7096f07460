"""A clean environment with one wheel and the test requirements, away from the source tree."""

from __future__ import annotations

import re
import shlex
import shutil
import tempfile
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import IO

from ..commands import Done, command_failure, must_run, run, run_before
from ..environments import Venv, base_variables, free_own_name, with_project_variables
from ..output import StageError, Step
from ..protocol import VerifyPlan, installed_path, missing_from_source

_RUNS_AT_START = re.compile(r"[^/]+\.pth|sitecustomize(/__init__)?\.py")


class Testbed:
    """A folder with a virtual environment for one wheel, and a folder `cwd` to run commands in."""

    def __init__(self, plan: VerifyPlan, folder: Path, wheel: Path) -> None:
        self.plan = plan
        self.workspace = plan.workspace
        self.folder = folder
        self.wheel = wheel
        self.venv = Venv(plan.workspace, folder / "environment")
        self.cwd = folder / "tests"

    def variables(self, step: Step) -> dict[str, str]:
        """Those of its commands. The environment stays first on PATH, whatever the project sets."""
        variables = self.venv.activated(base_variables(self.workspace))
        return self.venv.activated(
            with_project_variables(step, self.workspace, variables, self.workspace.project)
        )

    def set_up(self, step: Step) -> None:
        """Makes the environment anew, runs before-test, and installs wheel and requirements."""
        plan, workspace = self.plan, self.workspace
        shutil.rmtree(self.folder, ignore_errors=True)
        free_own_name(workspace, self.wheel)
        self.venv.create(step, with_pip=bool(plan.before_test) or "pip" in plan.test_command)
        variables = self.variables(step)
        if plan.before_test:
            command = workspace.expand(plan.before_test, wheel=self.wheel)
            run_before(step, "before-test", command, variables, workspace.project)
        extras = f"[{','.join(plan.test_extras)}]" if plan.test_extras else ""
        # before-test may have installed another copy of the project.
        wanted = ["--reinstall-package", self.wheel.name.partition("-")[0], f"{self.wheel}{extras}"]
        for requirement in map(workspace.expand, plan.test_requires):
            # An item can also be an installer's option, such as `-r requirements.txt`.
            wanted += shlex.split(requirement) if requirement.startswith("-") else [requirement]
        self.venv.install(step, "the wheel and the test requirements", wanted, variables)
        # Every start of this Python would run them, and there is still a network.
        for name in self.start_up_files():
            (self.venv.site_packages / name).unlink(missing_ok=True)

    def start_up_files(self) -> list[str]:
        """The wheel's files that Python runs whenever it starts."""
        with zipfile.ZipFile(self.wheel) as archive:
            return list(filter(_RUNS_AT_START.fullmatch, map(installed_path, archive.namelist())))

    def require_sources(self, step: Step) -> None:
        for name in self.plan.test_sources:
            if not (self.workspace.project / name).exists():
                raise StageError(step, missing_from_source("test-sources", name))

    def swap_in(self, step: Step, wheel: Path, variables: Mapping[str, str]) -> None:
        """Installs a wheel of the project over the one that is there, and changes nothing else."""
        command = [self.venv.uv(step), "pip", "install", "-q", "--python", str(self.venv.python)]
        command += [
            "--no-config",
            "--offline",
            "--no-cache",
            "--no-deps",
            "--reinstall",
            str(wheel),
        ]
        variables = {name: value for name, value in variables.items() if not name.startswith("UV_")}
        must_run(step, f"installing {wheel.name}", command, variables, self.folder)

    def refresh_sources(self) -> None:
        """Copies test-sources anew, so that nothing that one run leaves reaches the next."""
        shutil.rmtree(self.cwd, ignore_errors=True)
        # A test may have left a folder that cannot be emptied.
        self.cwd.mkdir(parents=True, exist_ok=True)
        for name in self.plan.test_sources:
            source, copy = self.workspace.project / name, self.cwd / name
            copy.parent.mkdir(parents=True, exist_ok=True)
            if source.is_dir():
                shutil.copytree(source, copy, dirs_exist_ok=True, ignore_dangling_symlinks=True)
            elif source.is_file():
                shutil.copy2(source, copy)

    def run(
        self,
        step: Step,
        command: str,
        variables: Mapping[str, str],
        *,
        seconds: float | None = None,
        stdout: IO[bytes] | None = None,
        is_stuck: Callable[[], bool] | None = None,
    ) -> Done:
        """Runs a shell command in a fresh `cwd`."""
        self.refresh_sources()
        expanded = self.workspace.expand(command, wheel=self.wheel)
        return run(
            step, expanded, variables, self.cwd, seconds=seconds, stdout=stdout, is_stuck=is_stuck
        )

    def failure(self, step: Step, option: str, command: str, done: Done) -> StageError:
        """The error for an option's command that failed here."""
        expanded = self.workspace.expand(command, wheel=self.wheel)
        return command_failure(step, option, expanded, done, self.cwd, self.workspace.project)

    def output_of(
        self, step: Step, option: str, command: str, variables: Mapping[str, str]
    ) -> tuple[bytes, float]:
        """The standard output and the seconds of an option's command, which must succeed."""
        with tempfile.TemporaryFile(dir=self.folder) as output:
            done = self.run(step, command, variables, stdout=output)
            if done.status:
                raise self.failure(step, option, command, done)
            output.seek(0)
            return output.read(), done.seconds
