"""The one environment that every level is built in, and the calls of the project's backend."""

from __future__ import annotations

import json
import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..commands import Variables, limit_reached, run, run_before
from ..environments import Venv, base_variables, with_project_variables
from ..output import StageError, Step, report
from ..protocol import DATED_BUILD_FAILED, BuildPlan, Finding, missing_from_source, name_of
from ..system_packages import install_system_packages
from ..toolchain.cuda import find_nvcc, install_toolkit, with_toolkit
from ..toolchain.llvm import Llvm
from ..toolchain.rust import provide_rust
from ..toolchain.shims import Toolchain

_REQUIREMENTS = "the build requirements"


def copy_tree(source: Path, destination: Path) -> None:
    shutil.rmtree(destination, ignore_errors=True)
    shutil.copytree(source, destination, symlinks=True, dirs_exist_ok=True)


class BuildEnvironment:
    """System packages, compilers and build requirements, and the source as a level starts with."""

    def __init__(self, plan: BuildPlan) -> None:
        self.plan = plan
        self.workspace = workspace = plan.workspace
        self.venv = Venv(workspace, workspace.work / "environment")
        self.clean_source = workspace.work / "seed"
        """Each level builds in a copy of this."""
        self.in_place = False
        """before-build compiles, so levels take turns in the project's folder, and each runs it."""
        self.system_packages: list[str] = []
        self.llvm = Llvm(workspace, self.system_packages)
        self._tools_date = plan.tools_date
        """Empty once an install has had to go without it."""
        self._dates_commands = False
        """The index has dates, so the installs of before-build can be held to tools-date too."""
        self._toolkit: Path | None = None

    def variables(self, step: Step, toolchain: Toolchain) -> Variables:
        """The project's variables, with the shims in front of every compiler."""
        # Twice: for commands inside `environment`, and after its changes to PATH and CC.
        variables = with_toolkit(self._toolkit, base_variables(self.workspace))
        variables = toolchain.in_front_of(self.venv.activated(variables))
        return toolchain.in_front_of(
            with_project_variables(step, self.workspace, variables, toolchain.source)
        )

    def plain_variables(self, step: Step) -> Variables:
        """The project's variables, with no shim in the way."""
        variables = self.venv.activated(base_variables(self.workspace))
        return with_project_variables(step, self.workspace, variables, self.workspace.project)

    def prepare(self, step: Step) -> None:
        """Installs all that the build needs, and runs before-all and before-build."""
        plan, workspace, project = self.plan, self.workspace, self.workspace.project
        self.system_packages += install_system_packages(step, workspace, workspace.system_packages)
        self.venv.create(step, with_pip=bool(workspace.before_all or plan.before_build))
        toolchain = self._lowest_toolchain("before-all", project)
        toolchain.redirect_sysconfig(self.venv)
        self.run_option(step, "before-all", workspace.before_all, toolchain)
        if workspace.install_nvcc and not find_nvcc(variables := self.plain_variables(step)):
            self._toolkit, packages = install_toolkit(step, self.venv, variables)
            self.system_packages += packages

        toolchain = self._lowest_toolchain("before-build", project)
        if plan.before_build:
            # pip refuses a date on an index that has none, and installing the tools first tells.
            self._dates_commands = bool(plan.requires and self._tools_date) and self._install_dated(
                step, _REQUIREMENTS, self._seeds() + plan.requires, self.variables(step, toolchain)
            )
            copy_tree(project, self.clean_source)
            self.run_option(step, "before-build", plan.before_build, toolchain)
            self.in_place = bool(toolchain.records().all)
        self._check_test_options(step)

        if plan.rust:
            variables = self.variables(step, toolchain)
            self.system_packages += provide_rust(step, workspace, plan.rust, variables)
        if "clang" in plan.tuning and not self.provide_clang(step):
            raise StageError(
                step,
                "tuning has clang, and there is none here. "
                "Install it, or take it out of the option.",
            )
        # What before-build has installed stays.
        again = self._seeds() if plan.requires and not self._dates_commands else []
        self._install_tools(
            step, _REQUIREMENTS, plan.requires, self.variables(step, toolchain), *again
        )
        self._install_backends_requirements(step)
        self.venv.trim_downloads(step)

    def provide_clang(self, step: Step) -> bool:
        """Whether there is a Clang, after installing one if need be."""
        return self.llvm.provide_clang(step, self.plain_variables(step))

    def _lowest_toolchain(self, name: str, source: Path) -> Toolchain:
        return Toolchain(self.plan, self.plan.levels[0], self.workspace.work / name, source)

    def _check_test_options(self, step: Step) -> None:
        """Finds mistakes before the first compile, with the runner's own shell and files."""
        tests, workspace = self.plan.verify.without_inherited_tests(), self.workspace
        commands = {
            "before-test": tests.before_test,
            "test-command": tests.test_command,
            "compare-command": tests.compare_command,
            "benchmark-command": self.plan.benchmark_command,
        }
        for option, command in commands.items():
            parse = ["/bin/sh", "-n", "-c", workspace.expand(command)]
            done = run(step, parse, os.environ, workspace.project)
            if done.status:
                cause = f"{option} is not a valid shell command. Check its quotes and brackets."
                raise StageError(step, cause, done.tail)
        # before-test may make them, and so may a build in the project's own folder.
        if not self.plan.verify.before_test and not self.in_place:
            for name in tests.test_sources:
                if not (workspace.project / name).exists():
                    raise StageError(step, missing_from_source("test-sources", name))

    def _seeds(self) -> list[str]:
        """Arguments that replace today's setuptools and wheel, which may have come with pip."""
        installed = set(map(name_of, self.venv.installed()))
        return ["--reinstall", *sorted(installed & {"setuptools", "wheel"})]

    def _install_dated(
        self, step: Step, what: str, arguments: list[str], variables: Variables
    ) -> bool:
        """Whether they could be installed as of tools-date."""
        with suppress(StageError):
            dated = {"UV_EXCLUDE_NEWER": self._tools_date, **variables}
            self.venv.install(step, what, arguments, dated, for_build=True)
            return True
        return False

    def _install_tools(
        self, step: Step, what: str, wanted: list[str], variables: Variables, *if_dated: str
    ) -> None:
        """Installs build requirements as of tools-date, or else today's."""
        date = self._tools_date
        if date and self._install_dated(step, what, [*if_dated, *wanted], variables):
            return
        self.venv.install(step, what, wanted, variables, for_build=True)
        if date:
            message = (
                f"The build used today's tools, since {what} could not be installed as of "
                f"{date[:10]}, as the log shows."
            )
            report(Finding("undated-tools", "", message))
            self._tools_date, self._dates_commands = "", False

    def _install_backends_requirements(self, step: Step) -> None:
        """Runs setup.py. The sources that it generates serve every level, unless it compiles."""
        tree = self.workspace.work / "asked" if self.in_place else self.clean_source
        copy_tree(self.workspace.project, tree)
        toolchain = self._lowest_toolchain("requirements", tree)
        variables = self.variables(step, toolchain)
        wanted = self.call_backend(step, toolchain, variables, "get_requires_for_build_wheel")
        self._install_tools(step, "the backend's requirements", wanted, variables)
        if self.in_place:
            step.say(
                "note",
                "before-build compiles, so it runs again for each level, and levels build in turn.",
            )
            shutil.rmtree(tree, ignore_errors=True)
        elif toolchain.records().all:
            copy_tree(self.workspace.project, tree)

    def run_option(self, step: Step, option: str, command: str, toolchain: Toolchain) -> None:
        """Runs before-all or before-build, if it is set."""
        if command:
            variables = dict(self.variables(step, toolchain))
            # pip cannot exempt a pin from the date.
            if self._dates_commands and not self.workspace.pins:
                for name in ("PIP_UPLOADED_PRIOR_TO", "UV_EXCLUDE_NEWER"):
                    variables.setdefault(name, self._tools_date)
            command = self.workspace.expand(command)
            run_before(step, option, command, variables, self.workspace.project)

    def call_backend(
        self, step: Step, toolchain: Toolchain, variables: Variables, hook: str, *paths: str
    ) -> Any:
        """Calls a hook of PEP 517 on the toolchain's source tree, and returns its result."""
        plan = self.plan
        request, result = toolchain.folder / "request.json", toolchain.folder / "request.result"
        arguments = [*paths, self._config_settings(toolchain.source)]
        request.write_text(json.dumps([plan.backend, plan.backend_path, hook, arguments]))
        result.unlink(missing_ok=True)
        command = [self.venv.python, Path(__file__).with_name("hook.py"), request]
        folder = toolchain.source / self.workspace.package_dir
        done = run(step, command, variables, folder, seconds=toolchain.mode.seconds_left)
        if done.status != 0 or not result.exists():
            cause = f"the project's build {done.ending}.{limit_reached() or done.naming_error}"
            raise StageError(
                step, cause, done.tail, code=DATED_BUILD_FAILED if plan.tools_date else None
            )
        return json.loads(result.read_bytes())

    def _config_settings(self, source: Path) -> dict[str, str | list[str]]:
        settings: dict[str, list[str]] = {}
        for setting in self.plan.config_settings:
            key, _, value = self.workspace.expand(setting, source).partition("=")
            settings.setdefault(key, []).append(value)
        return {key: values[0] if len(values) == 1 else values for key, values in settings.items()}
