"""The driver's entry point. Phases can be processes of their own, since the tests get a container without network."""

from __future__ import annotations

import sys
from collections.abc import Callable
from pathlib import Path

from .build.application import install_application, measure_application
from .build.errands import serve_errand
from .commands import limit_reached
from .making import make_handover
from .output import StageError, send
from .protocol import ApplicationPlan, BuildPlan, Delivery, Message, Stop
from .verify.levels import before_all, set_up_tests, verify
from .verify.portability import check

_TOOLBOX = Path(__file__).parents[1]
_TESTING_PHASES: dict[str, Callable[[Delivery], object]] = {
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
            elif phase == "errand":
                serve_errand(BuildPlan.load(_TOOLBOX))
            elif phase == "install-application":
                install_application(ApplicationPlan.load(_TOOLBOX))
            elif phase == "measure-application":
                result = measure_application(ApplicationPlan.load(_TOOLBOX))
            else:
                result = _TESTING_PHASES[phase](Delivery.load(_TOOLBOX.with_name("inbox")))
    except StageError as error:
        send(Message(stop=error.as_stop()))
        sys.exit(1)
    except OSError as error:
        send(Message(stop=Stop(f"{error}.{limit_reached() or ' Check the free space where the build runs.'}")))
        sys.exit(1)
    send(Message(result=result))
