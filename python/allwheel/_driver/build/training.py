"""Profile-guided optimisation: build instrumented, run a workload, and build again with what it showed."""

from __future__ import annotations

import shutil
from dataclasses import replace

from ..output import StageError, Step, report
from ..protocol import Finding, LevelPlan
from .benchmark import Entrant
from .builder import Builder, LevelWheel
from .errands import Errand, have_run
from .manner import Manner

TRAINED_ON_TESTS = (
    "pgo learned from test-command. Tests spend their time on other code than an application does,"
    " so such a profile gains nothing on average and can cost a tenth of the speed. Give a"
    " benchmark-command, or turn pgo off."
)


def build_with_profiles(
    builder: Builder, levels: list[LevelPlan], manner: Manner
) -> list[LevelWheel]:
    running = [level for level in levels if level.runs]
    for wheel in builder.build_levels(running, replace(manner, profile="generate")):
        with manner.running("train", wheel.level) as step:
            _train(builder, step, wheel, manner)

    wheels = builder.build_levels(levels, replace(manner, profile="use"))
    for wheel in wheels:
        if wheel.level.runs and not any(
            record.ok and record.profiled for record in wheel.records.all
        ):
            raise StageError(
                Step("compile", wheel.level.name),
                "the profile was not used, because the second build compiled to other paths than"
                " the first. Give the project a fixed build folder, or turn pgo off.",
            )
    return wheels


def _train(builder: Builder, step: Step, wheel: LevelWheel, manner: Manner) -> None:
    plan, level = builder.plan, wheel.level.name
    option = "benchmark-command" if plan.benchmark_command else "test-command"
    profiles = plan.workspace.folder_of(wheel.level) / "profiles"
    # What ran during the build is not the workload.
    shutil.rmtree(profiles, ignore_errors=True)
    entrant = Entrant(level, str(wheel.path), level, may_fail=manner.is_trial)
    if have_run(
        plan,
        step,
        Errand("train", [entrant], patience=manner.seconds_left or 0, profiles=str(profiles)),
    ).failed:
        raise StageError(step, f"{option} failed on the instrumented wheel.")

    has_profile, problem = any(profiles.glob("**/*.gcda")), ""
    for raw in {file.parent for file in profiles.glob("llvm-*/*.profraw")}:
        compilers = {record.compiler for record in wheel.records.all}
        if builder.llvm.merge(step, raw, compilers, builder.plain_variables(step)):
            has_profile = True
        else:
            problem = (
                "no llvm-profdata here reads the profile of Clang or Rust. Install that of"
                f" {raw.name}, or for Rust run 'rustup component add llvm-tools'"
            )
    if not has_profile:
        raise StageError(
            step,
            (
                f"{problem}, or turn pgo off."
                if problem
                else (
                    f"{option} left no profile. pgo needs a command that loads the compiled code"
                    " and is not killed, and Clang needs its compiler-rt. Change that, or turn pgo"
                    " off."
                )
            ),
        )
    if problem and not manner.is_trial:
        report(Finding("not-tuned", "pgo", f"Only a part of the code has a profile: {problem}."))
