"""Profile-guided optimisation: build instrumented, run a workload, and build again with what it showed."""

from __future__ import annotations

import shutil

from ..output import StageError, Step
from .benchmark import Entrant
from .builder import Builder, LevelWheel
from .errands import Errand, have_run


def build_with_profiles(builder: Builder) -> list[LevelWheel]:
    plan = builder.plan
    option = "benchmark-command" if plan.benchmark_command else "test-command"
    for wheel in builder.build_levels([level for level in plan.levels if level.runs], "generate"):
        profiles = plan.workspace.folder_of(wheel.level) / "profiles"
        with Step("train", wheel.level.name).running() as step:
            shutil.rmtree(profiles, ignore_errors=True)
            entrant = Entrant(wheel.level.name, str(wheel.path), wheel.level.name)
            have_run(plan, step, Errand("train", [entrant], profiles=str(profiles)))
            if not any(profiles.glob("**/*.gcda")):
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
