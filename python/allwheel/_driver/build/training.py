"""Profile-guided optimisation: build instrumented, run a workload, and build again with what it showed."""

from __future__ import annotations

import shutil

from ..output import StageError, Step
from ..verify.testbed import Testbed
from .builder import Builder, LevelBuild


def build_with_profiles(builder: Builder) -> list[LevelBuild]:
    plan = builder.plan
    option = "benchmark-command" if plan.benchmark_command else "test-command"
    command = plan.benchmark_command or plan.test_command
    for build in builder.build_levels([level for level in plan.levels if level.runs], "generate"):
        folder = plan.folder_of(build.level)
        with Step("train", build.level.name).running() as step:
            testbed = Testbed(plan, folder / "testbed", build.wheel)
            testbed.set_up(step)
            # What ran during the build is not the workload.
            shutil.rmtree(folder / "profiles", ignore_errors=True)
            done = testbed.run(step, command, {**testbed.variables(step), "ALLWHEEL_LEVEL": build.level.name})
            if done.status:
                raise testbed.failure(step, option, command, done)
            if not any(folder.glob("profiles/**/*.gcda")):
                raise StageError(
                    step,
                    f"{option} left no profile. pgo needs C, C++ or Fortran code compiled by GCC, and a command "
                    "that loads it and exits normally. Change the command, or turn pgo off.",
                )

    builds = builder.build_levels(plan.levels, "use")
    for build in builds:
        if build.level.runs and not any(record.ok and record.profiled for record in build.records.all):
            raise StageError(
                Step("compile", build.level.name),
                "the profile was not used, because the second build compiled to other paths than the first. "
                "Give the project a fixed build folder, or turn pgo off.",
            )
    return builds
