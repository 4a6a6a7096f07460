"""Prepares the build environment once, and builds one ordinary wheel for each level."""

from __future__ import annotations

import json
import os
import re
import shutil
import time
import zipfile
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ..commands import limit_reached, run, run_before
from ..environments import Venv, base_variables, with_project_variables
from ..output import StageError, Step, levels_advice, listed, report
from ..protocol import DATED_BUILD_FAILED, NO_EXTENSION, BuildPlan, Finding, LevelPlan, name_of
from ..system_packages import install_system_packages
from .cuda import find_nvcc, install_toolkit, with_toolkit
from .early_checks import check_tests
from .llvm import Llvm
from .manner import Manner
from .published import Differences, Published
from .recorded_compilers import name_real_compilers
from .records import Records
from .repair import lay_out_as_installed, repair
from .rust_toolchain import provide_rust
from .toolchain import Toolchain, redirect_sysconfig


@dataclass(frozen=True)
class LevelWheel:
    """The ordinary wheel of one level."""

    level: LevelPlan
    path: Path
    """As auditwheel left it."""
    own_files: frozenset[str]
    """The names in the wheel before auditwheel grafted libraries into it."""
    records: Records
    seconds: float
    """What building it took."""
    differences: Differences = field(default_factory=dict)
    """From the published wheel, if it was built on that."""

    def oldest_glibc(self, plan: BuildPlan) -> int:
        """From the tags that auditwheel found true."""
        tags = self.path.name.rpartition("-")[2]
        return min(map(int, re.findall(plan.platform_tag.format(r"(\d+)"), tags)), default=0)


def copy_tree(source: Path, destination: Path) -> None:
    shutil.rmtree(destination, ignore_errors=True)
    shutil.copytree(source, destination, symlinks=True, dirs_exist_ok=True)


class Builder:
    def __init__(self, plan: BuildPlan) -> None:
        self.plan = plan
        self.workspace = plan.workspace
        self.venv = Venv(plan.workspace, plan.workspace.work / "environment")
        self.in_place = False
        """before-build compiles, so it is part of each level's build, and levels take turns in the project's folder."""
        self.system_packages: list[str] = []
        self.llvm = Llvm(plan.workspace, self.system_packages)
        self.manner = Manner(tuple(plan.tuning))
        """As the options ask for it."""
        self.published = Published(plan) if plan.published else None
        self._tools_date = plan.tools_date
        """Empty once an install has had to go without it."""
        self._before_build_date = ""
        self._toolkit: Path | None = None
        self._seed = plan.workspace.work / "seed"

    def variables(self, step: Step, toolchain: Toolchain) -> dict[str, str]:
        # The shim is in front both for commands inside `environment` and after its changes to PATH and CC.
        variables = with_toolkit(self._toolkit, base_variables(self.workspace))
        variables = toolchain.in_front_of(self.venv.activated(variables))
        return toolchain.in_front_of(
            with_project_variables(step, self.workspace, variables, toolchain.source)
        )

    def plain_variables(self, step: Step) -> dict[str, str]:
        """The project's, with no shim in the way."""
        variables = self.venv.activated(base_variables(self.workspace))
        return with_project_variables(step, self.workspace, variables, self.workspace.project)

    def lowest_toolchain(self, name: str, source: Path) -> Toolchain:
        return Toolchain(self.plan, self.plan.levels[0], self.workspace.work / name, source)

    def make_environment(self, step: Step) -> None:
        plan = self.plan
        self.system_packages += install_system_packages(
            step, plan.workspace, plan.workspace.system_packages
        )
        self.venv.create(step, with_pip=bool(plan.workspace.before_all or plan.before_build))
        redirect_sysconfig(self.venv)
        self.run_option(
            step,
            "before-all",
            plan.workspace.before_all,
            self.lowest_toolchain("before-all", plan.workspace.project),
        )
        if plan.workspace.install_nvcc:
            self._provide_nvcc(step)
        toolchain = self.lowest_toolchain("before-build", plan.workspace.project)
        if plan.before_build:
            self._date_before_build(step, toolchain)
            copy_tree(plan.workspace.project, self._seed)
            self.run_option(step, "before-build", plan.before_build, toolchain)
            self.in_place = bool(toolchain.records().all)
        check_tests(step, plan, in_place=self.in_place)
        if plan.rust:
            self.system_packages += provide_rust(
                step, plan.workspace, plan.rust, self.variables(step, toolchain)
            )
        if "clang" in plan.tuning and not self.llvm.provide_clang(step, self.plain_variables(step)):
            raise StageError(
                step,
                "tuning has clang, and there is none here. Install it, or take it out of the"
                " option.",
            )
        # What before-build has installed stays.
        again = self._replacing_seeds() if plan.requires and not self._before_build_date else []
        self._install_tools(
            step, "the build requirements", plan.requires, self.variables(step, toolchain), *again
        )

    def _replacing_seeds(self) -> list[str]:
        """An installer's arguments. An environment with pip may start with today's setuptools and wheel."""
        return [
            "--reinstall",
            *sorted({"setuptools", "wheel"}.intersection(map(name_of, self.venv.installed()))),
        ]

    def _date_before_build(self, step: Step, toolchain: Toolchain) -> None:
        """Installs the tools ahead of before-build. pip refuses a date on an index that has none, and this tells."""
        if self._tools_date and self.plan.requires:
            with suppress(StageError):
                variables = {
                    "UV_EXCLUDE_NEWER": self._tools_date,
                    **self.variables(step, toolchain),
                }
                arguments = [*self._replacing_seeds(), *self.plan.requires]
                self.venv.install(
                    step, "the build requirements", arguments, variables, for_build=True
                )
                self._before_build_date = self._tools_date

    def _install_tools(
        self,
        step: Step,
        what: str,
        requirements: list[str],
        variables: Mapping[str, str],
        *dated_flags: str,
    ) -> None:
        """Installs build requirements as of tools-date, or else today's."""
        if self._tools_date:
            with suppress(StageError):
                dated = {"UV_EXCLUDE_NEWER": self._tools_date, **variables}
                self.venv.install(step, what, [*dated_flags, *requirements], dated, for_build=True)
                return
        self.venv.install(step, what, requirements, variables, for_build=True)
        if self._tools_date:
            reason = (
                f"{what} could not be installed as of {self._tools_date[:10]}, as the log shows"
            )
            report(Finding("undated-tools", "", f"The build used today's tools, since {reason}."))
            self._tools_date = self._before_build_date = ""

    def _provide_nvcc(self, step: Step) -> None:
        variables = self.plain_variables(step)
        if not find_nvcc(variables):
            self._toolkit, packages = install_toolkit(step, self.venv, variables)
            self.system_packages += packages

    def ask_for_more_requirements(self, step: Step) -> None:
        """This runs setup.py once, and the sources that it generates serve every level, unless it compiled."""
        tree = self.workspace.work / "asked" if self.in_place else self._seed
        copy_tree(self.workspace.project, tree)
        toolchain = self.lowest_toolchain("requirements", tree)
        variables = self.variables(step, toolchain)
        requirements = self._call_backend(
            step, toolchain, variables, "get_requires_for_build_wheel"
        )
        self._install_tools(step, "the backend's requirements", requirements, variables)
        if self.in_place:
            step.say(
                "note",
                "before-build compiles, so it runs again for each level, and levels build in turn.",
            )
            shutil.rmtree(tree, ignore_errors=True)
        elif toolchain.records().all:
            copy_tree(self.workspace.project, self._seed)

    def run_option(self, step: Step, option: str, command: str, toolchain: Toolchain) -> None:
        if command:
            # pip cannot exempt a pin from the date.
            is_dated = self._before_build_date and not self.workspace.pins
            names = ("PIP_UPLOADED_PRIOR_TO", "UV_EXCLUDE_NEWER") if is_dated else ()
            variables = {
                **dict.fromkeys(names, self._before_build_date),
                **self.variables(step, toolchain),
            }
            run_before(
                step, option, self.workspace.expand(command), variables, self.workspace.project
            )

    def build_levels(
        self, levels: list[LevelPlan], manner: Manner | None = None
    ) -> list[LevelWheel]:
        if self.in_place:
            # The project's folder loses what before-test put there, so that must run again.
            shutil.rmtree(self.workspace.benchmark_environments, ignore_errors=True)
        # In place, the order is upwards: whatever before-build leaves outside the project suits the next level too.
        with ThreadPoolExecutor(1 if self.in_place else len(levels)) as pool:
            futures = [
                pool.submit(self._build_level, level, manner or self.manner) for level in levels
            ]
        errors = [future.exception() for future in futures]
        first = next(filter(None, errors), None)
        if isinstance(first, StageError) and errors[0] and not errors[-1]:
            last_failed = max(position for position, error in enumerate(errors) if error)
            working = [level.name for level in levels[last_failed + 1 :]]
            first.cause += (
                f"\nThe project does not build below {working[0]}. To ship it for that level and up"
                f" only, set {levels_advice(working)}. On an older CPU, its import then raises"
                " ImportError."
            )
        return [future.result() for future in futures]

    def with_lowest(self, compiled: list[LevelWheel], level: LevelPlan) -> list[LevelWheel]:
        """The levels to ship. If the build is on the published wheel, that is `level`, below the compiled ones."""
        if not self.published or not self.plan.builds_on_published:
            return compiled
        nothing = Records(Path(os.devnull), self.workspace.project)
        return [
            LevelWheel(level, self.published.path, self.published.own_files, nothing, 0),
            *compiled,
        ]

    def environment_for_imports(self, step: Step) -> Path:
        """The Python of an environment with the published wheel's dependencies, and those of its tests."""
        venv = Venv(self.workspace, self.workspace.work / "imports")
        if self.published and not venv.folder.exists():
            venv.create(step, with_pip=False)
            variables = self.plain_variables(step)
            # A module may need an optional package. The wheel comes last, so that no .pth file of its runs here.
            with suppress(StageError):
                names = [
                    each for each in self.plan.verify.test_requires if not each.startswith("-")
                ]
                venv.install(step, "the test requirements", names, variables)
            venv.install(
                step, "the published wheel", ["--quiet", str(self.published.path)], variables
            )
        return venv.python

    def discard_sources(self) -> None:
        """No level can be built after this."""
        shutil.rmtree(self._seed, ignore_errors=True)

    def _build_level(self, level: LevelPlan, manner: Manner) -> LevelWheel:
        folder, began = self.workspace.folder_of(level), time.monotonic()
        with manner.running("compile", level) as step:
            for stale in ("built", "repaired", "tmp", "scratch"):
                shutil.rmtree(folder / stale, ignore_errors=True)
            source = self.workspace.project if self.in_place else folder / "source"
            copy_tree(self._seed, source)
            manner = manner if level.runs else replace(manner, profile="")
            toolchain = Toolchain(self.plan, level, folder, source, manner, self.llvm.clang)
            if self.in_place:
                self.run_option(step, "before-build", self.plan.before_build, toolchain)
            variables = self.variables(step, toolchain)
            (folder / "built").mkdir()
            name = self._call_backend(
                step, toolchain, variables, "build_wheel", str(folder / "built")
            )
            wheel = folder / "built" / Path(name).name
            records = toolchain.records()
            _check_wheel(step, wheel, records, self.plan.tools_date)
            lay_out_as_installed(wheel)
            with zipfile.ZipFile(wheel) as archive:
                own_files = frozenset(archive.namelist())
            if self.workspace.may_use_cuda and (unseen := records.unseen_cuda_objects()):
                report(
                    Finding(
                        "unseen-binary",
                        "",
                        f"The host code of {listed(unseen)} has no levels: it is prebuilt, or"
                        " nvcc's -ccbin has an absolute path. Give -ccbin a bare name, or name the"
                        " compiler in NVCC_CCBIN or CUDAHOSTCXX.",
                    )
                )
            name_real_compilers(wheel, self.workspace.work)
            differences: Differences = {}
            outside: list[str] = []
            if self.published and self.plan.builds_on_published:
                wheel, differences = self.published.with_our_binaries(step, wheel, records)
                own_files, outside = self.published.own_files, self.published.outside_libraries
            repaired = repair(step, self.plan, level, wheel, variables, outside)
            # Nothing later reads it, and it would be copied into every snapshot of the container.
            shutil.rmtree(folder / "source", ignore_errors=True)
            return LevelWheel(
                level, repaired, own_files, records, time.monotonic() - began, differences
            )

    def _call_backend(
        self,
        step: Step,
        toolchain: Toolchain,
        variables: Mapping[str, str],
        hook: str,
        *arguments: str,
    ) -> Any:
        plan = self.plan
        request = toolchain.folder / "request.json"
        call = {"backend": plan.backend, "backend_path": plan.backend_path, "hook": hook}
        request.write_text(
            json.dumps({**call, "arguments": [*arguments, self._config_settings(toolchain.source)]})
        )
        result = request.with_suffix(".result")
        result.unlink(missing_ok=True)
        script = Path(__file__).with_name("hook.py")
        folder = toolchain.source / plan.workspace.package_dir
        done = run(
            step,
            [self.venv.python, script, request],
            variables,
            folder,
            seconds=toolchain.manner.seconds_left,
        )
        if done.status is None:
            raise StageError(step, "the time for tuning ran out.")
        if done.status or not result.exists():
            detail = limit_reached() or done.naming_error
            code = DATED_BUILD_FAILED if self.plan.tools_date else None
            raise StageError(
                step, f"the project's build {done.ending}.{detail}", done.tail, code=code
            )
        return json.loads(result.read_bytes())

    def _config_settings(self, source: Path) -> dict[str, str | list[str]]:
        settings: dict[str, list[str]] = {}
        for setting in self.plan.config_settings:
            key, _, value = self.workspace.expand(setting, source).partition("=")
            settings.setdefault(key, []).append(value)
        return {key: values[0] if len(values) == 1 else values for key, values in settings.items()}


def _check_wheel(step: Step, wheel: Path, records: Records, tools_date: str) -> None:
    if not zipfile.is_zipfile(wheel):
        raise StageError(
            step,
            f"the build backend made no wheel {wheel.name!r}. Check that pip can build the"
            " project.",
        )
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
        has_binary = any(
            archive.open(name).read(4) == b"\x7fELF"
            for name in sorted(names, key=_likely_binary_first)
        )
    failed = records.failed_modules()
    if failed or (not has_binary and not all(record.ok for record in records.all)):
        raise StageError(
            step,
            f"{', '.join(failed) or 'a file'} did not compile, and the build fell back to pure"
            " Python. The compiler's error is in this level's log: fix it, or install what it"
            " lacks.",
            code=DATED_BUILD_FAILED if tools_date else None,
        )
    if not has_binary:
        raise StageError(
            step,
            "the project has no compiled extension: its wheel is pure Python, and already runs on"
            " every CPU. If the extension is optional, turn it on with the environment or"
            " config-settings option.",
            bad_input=True,
            code=NO_EXTENSION,
        )


def _likely_binary_first(name: str) -> bool:
    return ".so" not in name
