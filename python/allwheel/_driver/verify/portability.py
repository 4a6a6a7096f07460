"""Runs any wheel, ours or not, on ever newer emulated CPUs, until one of them gets through."""

from __future__ import annotations

from typing import Any

from ..output import StageError, Step
from ..protocol import Plan
from .emulation import Emulator
from .subject import Subject, Targets, packages_of, tested


def check(plan: Plan) -> list[dict[str, Any]]:
    subject = Subject(plan)
    variables = subject.testbed.variables(Step("verify"))
    runs = []
    for level in plan.levels:
        emulator = Emulator(subject, Step("emulate", level.name), level, variables)
        if emulator.unavailable:
            continue
        try:
            with emulator.step.running():
                run = _attempt(subject, emulator)
        except StageError as error:
            run = {"outcome": "failed", "note": error.cause, "instruction": error.instruction}
        runs.append({"level": level.name, "cpu": emulator.cpu, **run})
        if run["outcome"] == ("tested" if plan.test_command else "imported"):
            break
    return runs


def _attempt(subject: Subject, emulator: Emulator) -> dict[str, object]:
    modules = [each["path"] for each in subject.binaries if each["kind"] == "module"]
    paths = [each["path"] for each in subject.binaries]
    # The packages first: one with dispatch of its own guards modules that would die if imported directly.
    politely = Targets(packages=packages_of(paths), modules=[path for path in modules if "/" not in path])
    _, obstacle = emulator.attempt(subject.import_command(politely))
    if obstacle:
        _, obstacle = emulator.attempt(
            subject.import_command(Targets(modules=modules, libraries=[] if modules else paths))
        )
    if obstacle or not subject.plan.test_command:
        return {"outcome": "not run" if obstacle else "imported", "note": obstacle}
    done, obstacle = emulator.attempt(subject.plan.test_command, subject.plan.emulation_seconds)
    return {"outcome": "imported", "note": f"not tested: {obstacle}"} if obstacle else tested(done)
