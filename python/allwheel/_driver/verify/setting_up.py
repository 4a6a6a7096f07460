"""The phases that prepare the tests, while there is still a network."""

from __future__ import annotations

import re

from ..commands import run_before
from ..environments import Venv, base_variables, with_project_variables
from ..output import StageError, Step
from ..protocol import TESTS_UNUSABLE, VerifyInput
from ..system_packages import install_system_packages
from .found.installing import install_requirements
from .subject import Subject


class UnusableTestsError(Exception):
    """The inherited test options cannot serve. That is no failure of a step, which the user would be shown."""

    def as_request(self) -> StageError:
        return StageError(Step("verify"), str(self), code=TESTS_UNUSABLE)


def before_all(delivery: VerifyInput) -> None:
    """For a job that only tests, in a container that the build has not prepared."""
    step, workspace = Step("prepare"), delivery.plan.workspace
    install_system_packages(step, workspace, workspace.system_packages)
    if workspace.before_all:
        venv = Venv(workspace, workspace.work / "environment")
        venv.create(step, with_pip=True)
        variables = with_project_variables(
            step, workspace, venv.activated(base_variables(workspace)), workspace.project
        )
        run_before(
            step, "before-all", workspace.expand(workspace.before_all), variables, workspace.project
        )


def set_up_tests(delivery: VerifyInput) -> None:
    testbed = Subject(delivery).testbed
    try:
        with Step("verify").beginning() as step:
            try:
                testbed.set_up(step)
                testbed.require_sources(step)
            except StageError as failure:
                if delivery.plan.fallback.keys() - {"test_command"}:
                    raise UnusableTestsError(first_sentence(failure)) from None
                raise
            if delivery.suite:
                install_requirements(step, testbed, delivery.suite)
    except UnusableTestsError as unusable:
        raise unusable.as_request() from None


def first_sentence(failure: StageError) -> str:
    return f"{re.split(r'[.](?: |$)', failure.cause)[0]}."
