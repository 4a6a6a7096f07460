"""Runs any wheel, ours or not, on ever newer emulated CPUs, until one of them gets through."""

from __future__ import annotations

from functools import partial

from ..output import StageError, Step
from ..protocol import Delivery, Trial
from .emulation import Emulator
from .subject import Imports, Subject, packages_of


def check(delivery: Delivery) -> list[Trial]:
    plan, subject = delivery.plan, Subject(delivery)
    variables = subject.testbed.variables(Step("verify"))
    trials = []
    for level in plan.levels:
        emulator = Emulator(subject, Step("emulate", level.name), level, variables)
        if emulator.unavailable:
            continue
        try:
            with emulator.step.running():
                trials.append(_attempt(subject, emulator))
        except StageError as error:
            trials.append(Trial(level.name, emulator.cpu, "failed", error.cause, error.instruction))
        if trials[-1].outcome == ("tested" if plan.test_command else "imported"):
            break
    return trials


def _attempt(subject: Subject, emulator: Emulator) -> Trial:
    trial = partial(Trial, emulator.level.name, emulator.cpu)
    modules = [each.path for each in subject.binaries if each.kind == "module"]
    paths = [each.path for each in subject.binaries]
    # The packages first: one with dispatch of its own guards modules that would die if imported directly.
    politely = Imports(packages=packages_of(paths), modules=[path for path in modules if "/" not in path])
    _, obstacle = emulator.attempt(subject.import_command(politely))
    if obstacle:
        _, obstacle = emulator.attempt(
            subject.import_command(Imports(modules=modules, libraries=[] if modules else paths))
        )
    if obstacle:
        return trial("not run", obstacle.note, needs_newer_cpu=obstacle.needs_newer_cpu)
    if not subject.plan.test_command:
        return trial("imported")
    _, obstacle = emulator.attempt(subject.plan.test_command, subject.plan.emulation_seconds)
    if obstacle:
        return trial("imported", f"not tested: {obstacle.note}", needs_newer_cpu=obstacle.needs_newer_cpu)
    return trial("tested")
