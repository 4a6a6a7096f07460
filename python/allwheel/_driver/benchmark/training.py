"""Profile-guided optimisation: build instrumented, run a workload, build again with the profile."""

from __future__ import annotations

import shutil
from dataclasses import replace

from ..build.builder import Builder, LevelWheel
from ..output import StageError, Step, report
from ..protocol import Finding, LevelPlan
from ..toolchain.shims import BuildMode
from .runs import TimedWheel
from .tasks import TrainingTask, run_workload


def build_wheels(builder: Builder, levels: list[LevelPlan], mode: BuildMode) -> list[LevelWheel]:
    """Builds the levels. With the lever pgo, each that this CPU runs is trained first."""
    if "pgo" not in mode.levers:
        return builder.build_levels(levels, mode)
    running = [level for level in levels if level.runs]
    for wheel in builder.build_levels(running, replace(mode, profile="generate")):
        with mode.running("train", wheel.level) as step:
            _train(builder, step, wheel, mode)

    wheels = builder.build_levels(levels, replace(mode, profile="use"))
    for wheel in wheels:
        used_profile = any(record.ok and record.profiled for record in wheel.records.all)
        if wheel.level.runs and not used_profile:
            raise StageError(
                Step("compile", wheel.level.name),
                "the profile was not used, because the second build compiled to other paths than"
                " the first. Give the project a fixed build folder, or turn pgo off.",
            )
    return wheels


def _train(builder: Builder, step: Step, wheel: LevelWheel, mode: BuildMode) -> None:
    plan, environment, level = builder.plan, builder.environment, wheel.level.name
    option = "benchmark-command" if plan.benchmark_command else "test-command"
    command = plan.benchmark_command or plan.verify.test_command
    profiles = plan.workspace.folder_of(wheel.level) / "profiles"
    # What ran during the build is not the workload.
    shutil.rmtree(profiles, ignore_errors=True)
    trained = TimedWheel(level, str(wheel.path), level, may_fail=mode.is_candidate)
    task = TrainingTask([trained], option, command, str(profiles), mode.seconds_left)
    if run_workload(plan, step, task).failed:
        raise StageError(step, f"{option} failed on the instrumented wheel.")

    has_profile, problem = any(profiles.glob("**/*.gcda")), ""
    compilers = {record.compiler for record in wheel.records.all}
    for raw in {file.parent for file in profiles.glob("llvm-*/*.profraw")}:
        if environment.llvm.merge(step, raw, compilers, environment.plain_variables(step)):
            has_profile = True
        else:
            problem = (
                "no llvm-profdata here reads the profile of Clang or Rust. Install that of"
                f" {raw.name}, or for Rust run 'rustup component add llvm-tools'"
            )
    if not has_profile:
        problem = problem or (
            f"{option} left no profile. pgo needs a command that loads the compiled code and is"
            " not killed, and Clang needs its compiler-rt. Change that"
        )
        raise StageError(step, f"{problem}, or turn pgo off.")
    if problem and not mode.is_candidate:
        report(Finding("not-tuned", "pgo", f"Only a part of the code has a profile: {problem}."))
