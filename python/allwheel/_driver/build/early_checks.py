"""Finds mistakes in the options of the tests before the first compile, with the runner's own shell and files."""

from __future__ import annotations

import os

from ..commands import run
from ..output import StageError, Step
from ..protocol import BuildPlan, missing_from_source


def check_tests(step: Step, plan: BuildPlan, *, in_place: bool) -> None:
    """For when before-all and before-build have run."""
    tests, workspace = plan.verify.without_inherited_tests(), plan.workspace
    commands = {
        "before-test": tests.before_test,
        "test-command": tests.test_command,
        "compare-command": tests.compare_command,
        "benchmark-command": plan.benchmark_command,
    }
    for option, command in commands.items():
        if command:
            done = run(
                step,
                ["/bin/sh", "-n", "-c", workspace.expand(command)],
                os.environ,
                workspace.project,
            )
            if done.status:
                raise StageError(
                    step,
                    f"{option} is not a valid shell command. Check its quotes and brackets.",
                    done.tail,
                )
    # before-test may make them, and so may a build in the project's own folder.
    if not plan.verify.before_test and not in_place:
        for name in tests.test_sources:
            if not (workspace.project / name).exists():
                raise StageError(step, missing_from_source("test-sources", name))
