"""Builds one ordinary wheel for each level, side by side where the project allows it."""

from __future__ import annotations

import os
import re
import shutil
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..elf import holds_any, is_elf
from ..environments import Venv
from ..output import StageError, Step, levels_advice, report
from ..protocol import (
    DATED_BUILD_FAILED,
    LEVERS,
    NO_EXTENSION,
    BuildPlan,
    Finding,
    LevelPlan,
    listed,
)
from ..shim.real_names import SHIM_MARKS, with_real_names
from ..toolchain.records import Records
from ..toolchain.shims import BuildMode, Toolchain
from .environment import BuildEnvironment, copy_tree
from .published import Differences, Published
from .repair import laid_out_as_installed, repair
from .unpacking import Files, unpack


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
        """The minor version of glibc in the oldest tag that auditwheel found true."""
        tags = self.path.name.rpartition("-")[2]
        return min(map(int, re.findall(plan.platform_tag.format(r"(\d+)"), tags)), default=0)


class Builder:
    """Builds levels, as often as profiles and tuning ask for it."""

    def __init__(self, plan: BuildPlan) -> None:
        self.plan = plan
        self.workspace = plan.workspace
        self.environment = BuildEnvironment(plan)
        asked = {*plan.tuning, "pgo"} if plan.pgo else plan.tuning
        self.mode = BuildMode(tuple(lever for lever in LEVERS if lever in asked))
        """As the options ask for it."""
        self.published = Published(plan) if plan.published else None
        self._base = self.published if plan.builds_on_published else None

    def build_levels(self, levels: list[LevelPlan], mode: BuildMode) -> list[LevelWheel]:
        """One build of each level. `benchmark.training.build_wheels` adds the profiles."""
        in_place = self.environment.in_place
        if in_place:
            # The project's folder loses what before-test put there, so that must run again.
            shutil.rmtree(self.workspace.benchmark_environments, ignore_errors=True)
        # In place they go upwards: what before-build leaves elsewhere suits the next level too.
        with ThreadPoolExecutor(1 if in_place else len(levels)) as pool:
            futures = [pool.submit(self._build_level, level, mode) for level in levels]
        errors = [future.exception() for future in futures]
        if isinstance(errors[0], StageError) and not errors[-1]:
            last_failed = max(position for position, error in enumerate(errors) if error)
            working = [level.name for level in levels[last_failed + 1 :]]
            errors[0].cause += (
                f"\nThe project does not build below {working[0]}. To ship it for that level and up"
                f" only, set {levels_advice(working)}. On an older CPU, its import then raises"
                " ImportError."
            )
        return [future.result() for future in futures]

    def with_lowest(self, compiled: list[LevelWheel], level: LevelPlan) -> list[LevelWheel]:
        """The compiled wheels, and below them as `level` the published one, if we build on that."""
        if not self._base:
            return compiled
        nothing = Records(Path(os.devnull), self.workspace.project)
        return [LevelWheel(level, self._base.path, self._base.own_files, nothing, 0), *compiled]

    def environment_for_imports(self, step: Step) -> Path:
        """The Python of an environment with the published wheel and the test requirements."""
        venv = Venv(self.workspace, self.workspace.work / "imports")
        if self.published and not venv.folder.exists():
            venv.create(step, with_pip=False)
            variables = self.environment.plain_variables(step)
            # A module may need an optional package.
            names = [each for each in self.plan.verify.test_requires if not each.startswith("-")]
            with suppress(StageError):
                venv.install(step, "the test requirements", names, variables)
            # The wheel comes last, so that no .pth file of its runs here.
            arguments = ["--quiet", str(self.published.path)]
            venv.install(step, "the published wheel", arguments, variables)
        return venv.python

    def _build_level(self, level: LevelPlan, mode: BuildMode) -> LevelWheel:
        environment, workspace = self.environment, self.workspace
        folder, began = workspace.folder_of(level), time.monotonic()
        built = folder / "built"
        # Tuning builds a level many times, and keeps each wheel.
        repaired = workspace.work / "wheels" / "+".join([level.name, *mode.levers])
        with mode.running("compile", level) as step:
            for stale in (built, repaired, folder / "tmp", folder / "scratch"):
                shutil.rmtree(stale, ignore_errors=True)
            source = workspace.project if environment.in_place else folder / "source"
            copy_tree(environment.clean_source, source)
            mode = mode if level.runs else replace(mode, profile="")
            toolchain = Toolchain(self.plan, level, folder, source, mode, environment.llvm.clang)
            if environment.in_place:
                environment.run_option(step, "before-build", self.plan.before_build, toolchain)
            variables = environment.variables(step, toolchain)
            built.mkdir()
            name = environment.call_backend(step, toolchain, variables, "build_wheel", str(built))
            wheel, records = built / Path(name).name, toolchain.records()

            files = self._checked_files(step, wheel, records)
            name, own_files, outside = wheel.name, frozenset(files), []
            differences: Differences = {}
            if base := self._base:
                files, differences = base.with_our_binaries(step, files, records)
                name, own_files, outside = base.path.name, base.own_files, base.outside_libraries
            wheel = repair(
                step, self.plan, level, files, built / name, repaired, variables, outside
            )
            # Nothing later reads them, and they would be in every snapshot of the container.
            for used in (folder / "source", built):
                shutil.rmtree(used, ignore_errors=True)
            seconds = time.monotonic() - began
            return LevelWheel(level, wheel, own_files, records, seconds, differences)

    def _checked_files(self, step: Step, wheel: Path, records: Records) -> Files:
        """Unpacks the backend's wheel, makes sure that it compiled, and takes the shims out."""
        if not zipfile.is_zipfile(wheel):
            raise StageError(
                step,
                f"the build backend made no wheel {wheel.name!r}. "
                "Check that pip can build the project.",
            )
        files = unpack(wheel, wheel.with_name("unpacked"))
        has_binary, failed = any(map(is_elf, files.values())), records.failed_modules()
        if failed or not (has_binary or all(record.ok for record in records.all)):
            raise StageError(
                step,
                f"{', '.join(failed) or 'a file'} did not compile, and the build fell back to pure"
                " Python. The compiler's error is in this level's log: fix it, or install what it"
                " lacks.",
                code=DATED_BUILD_FAILED if self.plan.tools_date else None,
            )
        if not has_binary:
            raise StageError(
                step,
                "the project has no compiled extension: its wheel is pure Python, and already runs"
                " on every CPU. If the extension is optional, turn it on with the environment or"
                " config-settings option.",
                bad_input=True,
                code=NO_EXTENSION,
            )
        if self.workspace.may_use_cuda and (unseen := records.unseen_cuda_objects()):
            message = (
                f"The host code of {listed(unseen)} has no levels: it is prebuilt, or nvcc's -ccbin"
                " has an absolute path. Give -ccbin a bare name, or name the compiler in NVCC_CCBIN"
                " or CUDAHOSTCXX."
            )
            report(Finding("unseen-binary", "", message))
        # A build may note its compiler down. The shim corrects only the notes that get compiled.
        for file in files.values():
            if holds_any(file, SHIM_MARKS):
                file.write_bytes(with_real_names(file.read_bytes(), str(self.workspace.work)))
        return laid_out_as_installed(files)
