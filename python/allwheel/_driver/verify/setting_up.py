"""The phases that prepare the tests, while there is still a network."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager

from ..commands import run_before
from ..environments import Venv, base_variables, with_project_variables
from ..output import StageError, Step
from ..protocol import TESTS_UNUSABLE, VerifyInput
from ..system_packages import install_system_packages
from .found.installing import install_requirements
from .wheel import WheelUnderTest


class UnusableTestsError(Exception):
    """The test options that were inherited from cibuildwheel's configuration cannot serve.

    It is no StageError, since the user would be shown a failed step.
    """


@contextmanager
def reporting_unusable_tests() -> Iterator[None]:
    """Goes around the steps, and asks the host to set the tests up without those options."""
    try:
        yield
    except UnusableTestsError as error:
        raise StageError(Step("verify"), str(error), code=TESTS_UNUSABLE) from None


def before_all(given: VerifyInput) -> None:
    """The phase before-all, for a job that only tests, in a container that no build prepared."""
    step, workspace = Step("prepare"), given.plan.workspace
    install_system_packages(step, workspace, workspace.system_packages)
    if workspace.before_all:
        venv = Venv(workspace, workspace.work / "environment")
        venv.create(step, with_pip=True)
        variables = with_project_variables(
            step, workspace, venv.activated(base_variables(workspace)), workspace.project
        )
        command = workspace.expand(workspace.before_all)
        run_before(step, "before-all", command, variables, workspace.project)


def set_up_tests(given: VerifyInput) -> None:
    """The phase set-up-tests: installs the wheel and what its tests need."""
    testbed = WheelUnderTest(given)
    with reporting_unusable_tests(), Step("verify").beginning() as step:
        try:
            testbed.set_up(step)
            testbed.require_sources(step)
        except StageError as failure:
            if given.plan.fallback.keys() - {"test_command"}:
                raise UnusableTestsError(first_sentence(failure)) from None
            raise
        if given.suite:
            install_requirements(step, testbed, given.suite)


def first_sentence(failure: StageError) -> str:
    return re.split(r"[.](?: |$)", failure.cause)[0] + "."
