"""The driver's entry point. A phase can be a process of its own, as in a container for tests."""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

from .benchmark.application import install_application, measure_application
from .benchmark.runs import TimedWheel
from .benchmark.tasks import TimingTask, TrainingTask
from .build_phase import build
from .commands import limit_reached
from .output import StageError, send
from .protocol import ApplicationPlan, BuildPlan, Message, Stop, VerifyInput
from .sealed import Probe, serve_task
from .verify.levels import verify
from .verify.portability import check
from .verify.setting_up import before_all, set_up_tests

_TOOLBOX = Path(__file__).parents[1]
_INBOX = _TOOLBOX.with_name("inbox")
_TASK_CLASSES = (Probe, TimingTask, TrainingTask, TimedWheel)
_TESTING_PHASES: dict[str, Callable[[VerifyInput], object]] = {
    "before-all": before_all,
    "set-up-tests": set_up_tests,
    "verify": verify,
    "check": check,
}


def main() -> None:
    """Runs the phases that its arguments name, and sends the last one's result."""
    try:
        results = [_run(phase) for phase in sys.argv[1:]]
    except (StageError, OSError) as error:
        send(Message(stop=error.as_stop() if isinstance(error, StageError) else _explain(error)))
        sys.exit(1)
    send(Message(result=results[-1]))


def _run(phase: str) -> object:
    if phase == "build":
        build(BuildPlan.load(_TOOLBOX))
    elif phase == "sealed-task":
        serve_task(BuildPlan.load(_TOOLBOX), _TASK_CLASSES)
    elif phase == "install-application":
        install_application(ApplicationPlan.load(_TOOLBOX))
    elif phase == "measure-application":
        return measure_application(ApplicationPlan.load(_TOOLBOX))
    else:
        return _TESTING_PHASES[phase](VerifyInput.load(_INBOX))
    return None


def _explain(error: OSError) -> Stop:
    """The likely cause of such an error is a limit or a full disk."""
    # copytree gathers one error for each file.
    is_gathered = isinstance(error, shutil.Error) and isinstance(error.args[0], list)
    cause = error.args[0][0][2] if is_gathered else error
    place = "the cache folder (ALLWHEEL_CACHE_DIR) and TMPDIR"
    if os.environ.get("_ALLWHEEL_CONTAINER"):
        place = "the container engine's disk"
    return Stop(f"{cause}.{limit_reached() or f' Check the free space in {place}.'}")
