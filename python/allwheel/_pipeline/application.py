"""Runs an application's benchmark in a runner on this machine, with all of its packages installed."""

import shutil
import tempfile
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from allwheel._cpu.levels import this_cpu
from allwheel._driver.protocol import ApplicationFacts, ApplicationPlan, Event
from allwheel._model.options import Configuration, Options
from allwheel._model.settings import BuilderSettings
from allwheel._model.target import Target
from allwheel._runners import Runner
from allwheel._runners.base import Request
from allwheel._runners.monitor import Listener, Monitor
from allwheel._runners.plans import verify_plan
from allwheel._source.packing.workloads import unpack_workload
from allwheel._source.planner import LevelChoice


@dataclass(frozen=True)
class Application:
    options: Options
    workload: Path
    """An archive."""
    target: Target
    runner: Runner
    settings: BuilderSettings
    requirements: list[str]
    """As lines of a requirements file."""
    constraints: list[str]

    def survey(self, listener: Listener) -> ApplicationFacts:
        """Each package's version, and its share of the time."""
        return self._measure({}, listener)

    def compare(
        self, ours: Sequence[Path], published: Sequence[Path], listener: Listener
    ) -> ApplicationFacts:
        """The gain with all of `ours` in the place of `published`."""
        return self._measure({"ours": ours, "published": published}, listener)

    def _measure(self, sides: Mapping[str, Sequence[Path]], listener: Listener) -> ApplicationFacts:
        listener(
            Event(
                "note",
                "prepare",
                text=f"On Python {self.target.python}, in {self.runner.description}.",
            )
        )
        with tempfile.TemporaryDirectory(prefix="allwheel-", ignore_cleanup_errors=True) as folder:
            workdir = Path(folder).resolve()
            sealed_inputs, no_project = workdir / "sealed_inputs", workdir / "project"
            for each in (no_project, sealed_inputs, *(sealed_inputs / side for side in sides)):
                each.mkdir()
            for side, wheels in sides.items():
                for wheel in wheels:
                    shutil.copyfile(wheel, sealed_inputs / side / wheel.name)
            root = unpack_workload(self.workload, workdir / "workload", self.settings.source_limits)
            monitor = Monitor(listener, self.settings, threading.Event(), self.target.arch)
            configuration = Configuration(self.options, before_all_was_given=True)
            request = Request(configuration, self.target, None, workdir, monitor)
            with self.runner.session(request) as session:
                verify = verify_plan(
                    request, session, LevelChoice(this_cpu().levels), self.settings
                )
                names = {side: [wheel.name for wheel in wheels] for side, wheels in sides.items()}
                command = self.options.benchmark_command
                plan = ApplicationPlan(verify, command, self.requirements, self.constraints, names)
                root.rename(sealed_inputs / plan.workspace.workload.name)
                session.stage(no_project, plan.workspace)
                return session.measure(plan, sealed_inputs)
