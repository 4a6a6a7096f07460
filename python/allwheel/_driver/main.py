"""The driver's entry point. Each phase is a process of its own, since the tests get a container without network."""

from __future__ import annotations

import sys
from collections.abc import Callable
from pathlib import Path

from .commands import limit_reached
from .making import build
from .output import StageError, send
from .protocol import Plan
from .verify.levels import before_all, set_up_tests, verify
from .verify.portability import check

_PHASES: dict[str, Callable[[Plan], object]] = {
    "build": build,
    "before-all": before_all,
    "set-up-tests": set_up_tests,
    "verify": verify,
    "check": check,
}


def main() -> None:
    """Arguments: the phases to run, in order."""
    plan = Plan.load(Path(__file__).parents[1] / "plan.json")
    try:
        results = [_PHASES[phase](plan) for phase in sys.argv[1:]]
    except StageError as error:
        details = {name: getattr(error, name) for name in ("cause", "log_tail", "bad_input", "instruction")}
        send("error", stage=error.step.stage, level=error.step.level, **details)
        sys.exit(1)
    except OSError as error:
        send("error", cause=f"{error}.{limit_reached() or ' Check the free space where the build runs.'}")
        sys.exit(1)
    send("result", value=results[-1])
