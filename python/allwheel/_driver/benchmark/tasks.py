"""The two tasks that run the workload: timing some wheels, and training a profile on one."""

from __future__ import annotations

import shutil
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from ..output import StageError, Step
from ..protocol import ApplicationPlan, BuildPlan
from ..sealed import Task
from .rounds import Samples, doubt_about_stated, head_to_head, rank_levels, screen
from .runs import Benchmark, BenchmarkBed, TimedWheel

Schedule = Literal["levels", "screen", "head to head"]
"""Which function of `rounds` gives the wheels their turns."""


@dataclass(frozen=True)
class Reply:
    """What came of running the workload."""

    samples: Samples = field(default_factory=dict)
    """Empty if the command loaded none of the wheels."""
    failed: list[str] = field(default_factory=list)
    differing: list[str] = field(default_factory=list)
    """Those that failed by printing other results."""
    run_seconds: float = 0
    """What the longest run took."""
    misstates: bool = False
    """The number that the command prints is not its seconds."""


@dataclass(frozen=True)
class TimingTask(Task):
    """Times benchmark-command on each wheel, in interleaved rounds."""

    schedule: Schedule
    wheels: list[TimedWheel]
    seconds: float = 0
    """How long its rounds may go on."""
    patience: float | None = None
    """How long the first run of a wheel that may fail can take before it counts as failed."""
    time_whole: bool = False
    """The number that the command prints is known not to be its seconds."""

    def run(self, plan: BuildPlan | ApplicationPlan) -> Reply:
        deadline = time.monotonic() + self.seconds
        benchmark = Benchmark(plan, self.wheels)
        if not benchmark.warm_up(self.patience):
            return Reply(failed=benchmark.failed)
        names = [each.name for each in self.wheels]
        is_compared = self.schedule == "screen" and plan.verify.compare_command and names[1:]
        differing = benchmark.drop_differing() if is_compared else []

        def take_turns(time_once: Callable[[str], float]) -> Samples:
            if self.schedule == "levels":
                return rank_levels(names, plan.verify.named_levels, time_once)
            rounds = screen if self.schedule == "screen" else head_to_head
            return rounds(names, time_once, deadline - time.monotonic())

        samples = take_turns(
            benchmark.elapsed_seconds if self.time_whole else benchmark.stated_seconds
        )
        runs = [run for each in benchmark.readings.values() for run in each]
        if doubt := doubt_about_stated(benchmark.readings):
            # It quotes the command's output, which a log keeps private and a report does not.
            Step("benchmark").say(
                "log", f"The number that benchmark-command prints last is not its seconds: {doubt}."
            )
            if any(run.is_possible for run in runs):
                samples = take_turns(benchmark.elapsed_seconds)
        longest = max((run.elapsed for run in runs), default=0)
        return Reply(samples, benchmark.failed, differing, longest, bool(doubt))


@dataclass(frozen=True)
class TrainingTask(Task):
    """Runs the workload once on an instrumented wheel, which fills the folder `profiles`."""

    wheels: list[TimedWheel]
    option: str
    command: str
    profiles: str
    patience: float | None = None

    def outputs(self) -> Iterable[Path]:
        return filter(self.is_output, Path(self.profiles).rglob("*"))

    def is_output(self, file: Path) -> bool:
        return file.is_relative_to(self.profiles) and file.suffix in (".gcda", ".profraw")

    def run(self, plan: BuildPlan) -> Reply:
        (wheel,) = self.wheels
        step, bed = Step("train", wheel.level), BenchmarkBed(plan, Path(wheel.path))
        try:
            bed.install(step, wheel)
            hook = bed.venv.site_packages / "_allwheel_exits.py"
            shutil.copyfile(Path(__file__).with_name("worker_exits.py"), hook)
            hook.with_suffix(".pth").write_text("import _allwheel_exits; _allwheel_exits.start()\n")
            # What ran during the build or the set-up is not the workload.
            shutil.rmtree(self.profiles, ignore_errors=True)
            variables = {**bed.variables(step), "ALLWHEEL_LEVEL": wheel.level}
            # It would send LLVM's profile elsewhere.
            variables.pop("LLVM_PROFILE_FILE", None)
            bed.require(step, self.option, self.command, variables, self.patience)
        except StageError as error:
            if not wheel.may_fail:
                raise
            step.say("log", str(error))
            return Reply(failed=[wheel.name])
        return Reply()


def run_workload(plan: BuildPlan, step: Step, task: TimingTask | TrainingTask) -> Reply:
    """Runs the task, in the sealed container if it needs the workload or the published wheel."""
    workspace = plan.workspace
    paths = [Path(each.path) for each in task.wheels]
    BenchmarkBed(plan, paths[0]).prepare(step)
    if not (workspace.in_container and (plan.published or plan.has_workload)):
        return task.run(plan)
    built = (path for path in paths if workspace.work in path.parents)
    reply: Reply = task.run_sealed(workspace, built, Reply)
    return reply
