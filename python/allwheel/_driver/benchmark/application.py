"""The two phases that measure a whole application.

Only the first has the network, and only the second the workload.
"""

from __future__ import annotations

import time
from pathlib import Path

from ..environments import base_variables
from ..output import StageError, Step
from ..protocol import ApplicationFacts, ApplicationPlan, VerifyInput
from ..verify.setting_up import before_all
from .rounds import HEAD_TO_HEAD_SECONDS, gain
from .runs import BenchmarkBed, TimedWheel
from .sampling import Sampler, installed_in, shares_of
from .tasks import TimingTask

# With this many, a share of 3% is known to within one point.
_ENOUGH_SAMPLES = 1500
_SAMPLING_SECONDS = 60


class _ApplicationBed(BenchmarkBed):
    """An environment with the application's requirements, in place of a wheel's tests."""

    def __init__(self, plan: ApplicationPlan) -> None:
        super().__init__(plan, Path())
        self._lists = {"--requirement": plan.requirements, "--constraint": plan.constraints}

    def set_up(self, step: Step) -> None:
        self.venv.create(step, with_pip=False)
        arguments = []
        for flag, lines in self._lists.items():
            if lines:
                file = self.folder / f"{flag.lstrip('-')}s.txt"
                file.write_text("\n".join(lines), encoding="utf-8")
                arguments += [flag, str(file)]
        self.venv.install(step, "the application's requirements", arguments, self.variables(step))


def _sampler(plan: ApplicationPlan) -> Sampler:
    return Sampler(plan.workspace.work / "sampler")


def install_application(plan: ApplicationPlan) -> None:
    with Step("prepare").running() as step:
        before_all(VerifyInput(plan.verify, wheel="", binaries=[]))
        if plan.sides:
            _ApplicationBed(plan).prepare(step)
        else:
            _ApplicationBed(plan).set_up(step)
            _sampler(plan).compile(step, plan.workspace.toolbox, base_variables(plan.workspace))


def measure_application(plan: ApplicationPlan) -> ApplicationFacts:
    with Step("benchmark").running() as step:
        return _compare(plan, step) if plan.sides else _survey(plan, step)


def _survey(plan: ApplicationPlan, step: Step) -> ApplicationFacts:
    """Samples the benchmark, to find each package's share of its time."""
    bed, sampler = _ApplicationBed(plan), _sampler(plan)
    variables = bed.variables(step)
    # The first run compiles bytecode.
    bed.output_of(step, "benchmark-command", plan.benchmark_command, variables)
    deadline = time.monotonic() + _SAMPLING_SECONDS
    for _ in range(20):
        bed.output_of(
            step, "benchmark-command", plan.benchmark_command, sampler.added_to(variables)
        )
        by_file = sampler.by_file()
        if sum(by_file.values()) >= _ENOUGH_SAMPLES or time.monotonic() > deadline:
            break
    if not by_file:
        cause = (
            "benchmark-command used no CPU time that could be seen. Let it work for a second, and"
            " keep LD_PRELOAD."
        )
        raise StageError(step, cause)
    installed = installed_in(bed.venv.site_packages)
    return ApplicationFacts(
        {name: each.version for name, each in installed.items()}, shares_of(by_file, installed)
    )


def _compare(plan: ApplicationPlan, step: Step) -> ApplicationFacts:
    """Times the benchmark with our wheels, and with the published ones."""
    level, wheels = plan.verify.levels[-1].name, []
    for side, names in plan.sides.items():
        first, *others = (str(plan.workspace.sealed_inputs / side / name) for name in names)
        wheels.append(TimedWheel(side, first, level, others=others))
    reply = TimingTask("head to head", wheels, HEAD_TO_HEAD_SECONDS).run(plan)
    if not reply.samples:
        raise StageError(
            step,
            "benchmark-command did not load the wheels this time. Make it do the same in each run.",
        )
    return ApplicationFacts(gain=gain(reply.samples["ours"], reply.samples["published"]))
