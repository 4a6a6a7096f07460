"""Profile-guided optimisation: build instrumented, run a workload, and build again with what it showed."""

from __future__ import annotations

import shutil

from ..output import StageError, Step
from ..verify.testbed import Testbed
from .builder import Builder, LevelWheel


def build_with_profiles(builder: Builder) -> list[LevelWheel]:
    plan = builder.plan
    option = "benchmark-command" if plan.benchmark_command else "test-command"
    command = plan.benchmark_command or plan.verify.test_command
    for wheel in builder.build_levels([level for level in plan.levels if level.runs], "generate"):
        folder = plan.workspace.folder_of(wheel.level)
        with Step("train", wheel.level.name).running() as step:
            testbed = Testbed(plan.verify, folder / "testbed", wheel.path)
            testbed.set_up(step)
            # What ran during the build is not the workload.
            shutil.rmtree(folder / "profiles", ignore_errors=True)
            done = testbed.run(step, command, {**testbed.variables(step), "ALLWHEEL_LEVEL": wheel.level.name})
            if done.status:
                raise testbed.failure(step, option, command, done)
            if not any(folder.glob("profiles/**/*.gcda")):
                raise StageError(
                    step,
                    f"{option} left no profile. pgo needs C, C++ or Fortran code compiled by GCC, and a command "
                    "that loads it and exits normally. Change the command, or turn pgo off.",
                )

    wheels = builder.build_levels(plan.levels, "use")
    for wheel in wheels:
        if wheel.level.runs and not any(record.ok and record.profiled for record in wheel.records.all):
            raise StageError(
                Step("compile", wheel.level.name),
                "the profile was not used, because the second build compiled to other paths than the first. "
                "Give the project a fixed build folder, or turn pgo off.",
            )
    return wheels
