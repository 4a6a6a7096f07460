"""Runs an application's benchmark on this machine, with all of its packages installed."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from allwheel._cpu.levels import this_cpu
from allwheel._driver.protocol import ApplicationFacts, ApplicationPlan
from allwheel._model.options import Configuration, Options
from allwheel._model.settings import BuilderSettings
from allwheel._model.target import Target
from allwheel._pipeline.inputs import note, standalone_request
from allwheel._runners import Runner
from allwheel._runners.monitor import Listener
from allwheel._runners.plans import verify_plan
from allwheel._source.packing.workloads import unpack_workload
from allwheel._source.planner import LevelChoice


@dataclass(frozen=True)
class Application:
    """A set of requirements, and the workload that exercises them."""

    options: Options
    workload: Path
    """An archive."""
    target: Target
    runner: Runner
    settings: BuilderSettings
    requirements: list[str]
    """As lines of a requirements file."""
    constraints: list[str]

    def measure(self, sides: Mapping[str, Sequence[Path]], listener: Listener) -> ApplicationFacts:
        """With no `sides`, finds each package's version and its share of the time.

        With wheels for the sides `ours` and `published`, finds the gain of one over the other.
        """
        listener(note(f"On Python {self.target.python}, in {self.runner.description}."))
        configuration = Configuration(self.options, before_all_was_given=True)
        with standalone_request(configuration, self.target, self.settings, listener) as request:
            inputs, no_project = request.workdir / "sealed_inputs", request.workdir / "project"
            inputs.mkdir()
            no_project.mkdir()
            for side, wheels in sides.items():
                (inputs / side).mkdir()
                for wheel in wheels:
                    shutil.copyfile(wheel, inputs / side / wheel.name)
            workload = unpack_workload(
                self.workload, request.workdir / "workload", self.settings.source_limits
            )
            with self.runner.session(request) as session:
                plan = ApplicationPlan(
                    verify_plan(request, session, LevelChoice(this_cpu().levels), self.settings),
                    self.options.benchmark_command,
                    self.requirements,
                    self.constraints,
                    {side: [wheel.name for wheel in wheels] for side, wheels in sides.items()},
                )
                workload.rename(inputs / plan.workspace.workload.name)
                session.stage(no_project, plan.workspace)
                return session.measure(plan, inputs)
