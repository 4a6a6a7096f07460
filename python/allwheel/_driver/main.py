"""The driver's entry point. Phases can be processes of their own, since the tests get a container without network."""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

from .build.application import install_application, measure_application
from .build.errands import serve_errand
from .commands import limit_reached
from .making import make_handover
from .output import StageError, send
from .protocol import ApplicationPlan, BuildPlan, Message, Stop, VerifyInput
from .verify.levels import verify
from .verify.portability import check
from .verify.setting_up import before_all, set_up_tests

_TOOLBOX = Path(__file__).parents[1]
_HOST_FOLDERS = "the cache folder (ALLWHEEL_CACHE_DIR) and TMPDIR"
_TESTING_PHASES: dict[str, Callable[[VerifyInput], object]] = {
    "before-all": before_all,
    "set-up-tests": set_up_tests,
    "verify": verify,
    "check": check,
}


def main() -> None:
    """Arguments: the phases to run, in order."""
    result: object = None
    try:
        for phase in sys.argv[1:]:
            if phase == "build":
                make_handover(BuildPlan.load(_TOOLBOX))
            elif phase == "sealed-task":
                serve_errand(BuildPlan.load(_TOOLBOX))
            elif phase == "install-application":
                install_application(ApplicationPlan.load(_TOOLBOX))
            elif phase == "measure-application":
                result = measure_application(ApplicationPlan.load(_TOOLBOX))
            else:
                result = _TESTING_PHASES[phase](VerifyInput.load(_TOOLBOX.with_name("inbox")))
    except StageError as error:
        send(Message(stop=error.as_stop()))
        sys.exit(1)
    except OSError as error:
        # copytree gathers one error for each file.
        cause = (
            error.args[0][0][2]
            if isinstance(error, shutil.Error) and isinstance(error.args[0], list)
            else error
        )
        place = (
            "the container engine's disk"
            if os.environ.get("_ALLWHEEL_CONTAINER")
            else _HOST_FOLDERS
        )
        send(
            Message(stop=Stop(f"{cause}.{limit_reached() or f' Check the free space in {place}.'}"))
        )
        sys.exit(1)
    send(Message(result=result))
