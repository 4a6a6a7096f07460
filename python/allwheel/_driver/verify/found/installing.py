"""Installs what a found suite needs, as far as that goes. Nothing here fails a build."""

from __future__ import annotations

import time

from ...output import StageError, Step
from ...protocol import Suite, name_of
from ..testbed import Testbed

_SECONDS = 600
_LEFT_OUT = "requirements-left-out.txt"


def install_requirements(step: Step, testbed: Testbed, suite: Suite) -> None:
    """Installs those that it can. The wheel and its dependencies stay as users would get them."""
    pins = testbed.venv.installed()
    present = set(map(name_of, pins))
    constraints = testbed.folder / "installed.txt"
    constraints.write_text("\n".join(pins))
    variables, deadline = testbed.variables(step), time.monotonic() + _SECONDS

    def install(requirements: list[str]) -> list[str]:
        """Returns those that could not be installed, which it finds by halving."""
        try:
            arguments = ["-q", "--constraints", str(constraints), str(testbed.wheel), *requirements]
            testbed.venv.install(
                step, "test requirements", arguments, variables, seconds=deadline - time.monotonic()
            )
        except StageError:
            half = len(requirements) // 2
            if not half or time.monotonic() > deadline:
                return requirements
            return install(requirements[:half]) + install(requirements[half:])
        return []

    step.say("log", f"Installing for the tests that were found: {', '.join(suite.requires)}")
    failed = install([each for each in suite.requires if name_of(each) not in present])
    if "pytest" in map(name_of, failed) and "pytest" not in failed:
        # An old pin of it may not suit this Python.
        failed += install(["pytest"])
    # A requirement may hold the same modules under another name, as the original of a fork does.
    testbed.swap_in(step, testbed.wheel, variables)
    (testbed.folder / _LEFT_OUT).write_text("\n".join(failed))


def requirements_left_out(testbed: Testbed) -> list[str]:
    """What `install_requirements` could not install, in its earlier phase."""
    return (testbed.folder / _LEFT_OUT).read_text().splitlines()
