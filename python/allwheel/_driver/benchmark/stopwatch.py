"""What a build learns from timing: which levels earn their size, and if we beat the published."""

from __future__ import annotations

from pathlib import Path

from ..build.builder import LevelWheel
from ..build.unpacking import files_in, pack
from ..output import Step, report
from ..protocol import BuildPlan, Finding, Gain
from .rounds import HEAD_TO_HEAD_SECONDS, gain, judge
from .runs import TimedWheel
from .tasks import Reply, Schedule, TimingTask, run_workload

_STEP = Step("benchmark")
# A first run that takes this many times as long as ours did, and this much more, is taken to hang.
_SLOWEST_PUBLISHED, _START_SECONDS = 20, 60


class Stopwatch:
    """Does all timing of one build, and remembers what it has learned about benchmark-command."""

    def __init__(self, plan: BuildPlan) -> None:
        self._plan = plan
        self._time_whole = False
        self._run_seconds = 0.0

    def time(
        self,
        step: Step,
        schedule: Schedule,
        wheels: list[TimedWheel],
        seconds: float = 0,
        patience: float | None = None,
    ) -> Reply:
        """`TimingTask` explains the arguments."""
        task = TimingTask(schedule, wheels, seconds, patience, self._time_whole)
        reply = run_workload(self._plan, step, task)
        self._run_seconds = max(self._run_seconds, reply.run_seconds)
        if reply.misstates:
            self._time_whole = True
            message = (
                "The number that benchmark-command prints last is not its seconds, so the whole"
                " command was timed instead. The log of the benchmark says why."
            )
            report(Finding("not-timed", "seconds", message))
        return reply

    def time_levels(self, wheels: list[LevelWheel]) -> tuple[list[LevelWheel], dict[str, Gain]]:
        """The wheels that are worth shipping, and each timed level's gain over the lowest."""
        timed = [
            TimedWheel(each.level.name, str(each.path), each.level.name)
            for each in wheels
            if each.level.runs
        ]
        with _STEP.beginning():
            samples = self.time(_STEP, "levels", timed).samples
        if not samples:
            _STEP.say("skipped", "benchmark-command never loaded the wheel")
            message = (
                "benchmark-command never loaded the wheel's compiled code, so the levels were not"
                " timed and all are shipped. It must use the environment's python, keep its"
                " variables, and not import the source tree."
            )
            report(Finding("not-timed", "levels", message))
            return wheels, {}
        _STEP.say("passed")
        pruned, _ = judge(samples, self._plan.verify.named_levels)
        lowest = timed[0].name
        gains = {level: gain(times, samples[lowest]) for level, times in samples.items()}
        gains[lowest] = Gain(1, 1, 1, gains[lowest].rounds)
        return [each for each in wheels if each.level.name not in pruned], gains

    def time_against_published(self, wheels: list[LevelWheel], tree: Path) -> Gain | None:
        """Times the assembled `tree`, in which some binaries may have stayed at the baseline."""
        workspace = self._plan.workspace
        level = [each.level.name for each in wheels if each.level.runs][-1]
        ours = workspace.work / wheels[0].path.name
        pack(files_in(tree), ours)
        paths = {"ours": ours, "published": workspace.toolbox / self._plan.published}
        timed = [TimedWheel(name, str(path), level, may_fail=True) for name, path in paths.items()]
        # The command may wait for a network that it has had until now.
        patience = _SLOWEST_PUBLISHED * self._run_seconds + _START_SECONDS
        with _STEP.running():
            reply = self.time(_STEP, "head to head", timed, HEAD_TO_HEAD_SECONDS, patience)
        if reply.samples and not reply.failed:
            return gain(reply.samples["ours"], reply.samples["published"])
        why = "benchmark-command did not run beside it"
        if reply.failed == ["published"]:
            why = "it cannot be installed here, or benchmark-command fails on it"
        elif workspace.in_container:
            why += ", with no network"
        message = (
            f"The published wheel was not timed: {why}. The log of the benchmark has the cause."
        )
        report(Finding("not-timed", "published", message))
        return None
