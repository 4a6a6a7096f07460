"""Runs each level's imports and tests on the oldest CPU that it is for."""

from __future__ import annotations

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from dataclasses import replace
from functools import partial

from ..output import Step
from ..protocol import EmulatedPass, LevelPlan, Run
from .emulation import Emulator, Obstacle
from .subject import Imports, Subject, tested
from .verifier import Verifier


def emulate(verifier: Verifier, levels: list[LevelPlan]) -> list[Run]:
    """Imports alone run at once, each in a copy of the environment. In a container, the copies cost too much."""
    has_tests = (
        (verifier.found or verifier.plan.test_command)
        and verifier.plan.emulated_tests
        and verifier.plan.emulation_seconds
    )
    if has_tests or verifier.plan.workspace.in_container:
        return list(map(partial(_run_emulated, verifier), levels))
    with ThreadPoolExecutor(len(levels)) as pool:
        return list(pool.map(partial(_run_emulated_apart, verifier), levels))


def _run_emulated_apart(verifier: Verifier, level: LevelPlan) -> Run:
    apart, testbed = copy(verifier), verifier.subject.testbed
    apart.subject = Subject(verifier.delivery, testbed.folder / level.name)
    shutil.copytree(
        testbed.venv.folder, apart.subject.testbed.venv.folder, symlinks=True, copy_function=os.link
    )
    apart.variables = apart.subject.testbed.venv.activated(verifier.variables)
    return _run_emulated(apart, level)


def _run_emulated(verifier: Verifier, level: LevelPlan) -> Run:
    step = Step("emulate", level.name)
    emulator = Emulator(verifier.subject, step, level, verifier.variables)
    if emulator.unavailable:
        step.say("skipped", emulator.unavailable)
        return Run("not run", note=emulator.unavailable)
    with step.beginning():
        run = _emulate(verifier, emulator, level)
    run = replace(run, cpu=emulator.cpu, note=run.note or emulator.note)
    step.say(
        "skipped" if run.outcome == "not run" else "passed",
        "; ".join(filter(None, [run.outcome, run.note])),
    )
    return run


def _emulate(verifier: Verifier, emulator: Emulator, level: LevelPlan) -> Run:
    imports = verifier.subject.imports(level.name)
    _, obstacle = emulator.attempt(
        verifier.subject.import_command(imports, verifier.import_errors[level.name])
    )
    so_far = Run("imported")
    if obstacle:
        # Opening the variants still runs their constructors.
        wanted = {*imports.modules, *imports.libraries}
        variants = [
            each.variants.get(level.name, each.path)
            for each in verifier.subject.binaries
            if each.path in wanted
        ]
        _, also = emulator.attempt(verifier.subject.import_command(Imports(libraries=variants)))
        so_far = Run("not run" if also else "loaded", note=obstacle.note)
    has_tests = verifier.found.ran_on(level.name) if verifier.found else verifier.plan.test_command
    if not (has_tests and verifier.plan.emulated_tests and verifier.plan.emulation_seconds):
        return so_far
    if not obstacle or not obstacle.needs_newer_cpu:
        outcome = _test_on(verifier, emulator, level.name)
        if isinstance(outcome, Run):
            return outcome
        obstacle = outcome
        so_far = replace(so_far, note=f"not tested: {obstacle.note}")
    if obstacle.needs_newer_cpu:
        _test_on_newer_cpu(verifier, emulator.step, level)
    return so_far


def _test_on(verifier: Verifier, emulator: Emulator, cpu_level: str) -> Run | Obstacle:
    if verifier.found:
        outcome, loaded = verifier.found.run_emulated(emulator)
    else:
        seen, obstacle = emulator.attempt(
            verifier.plan.test_command, verifier.plan.emulation_seconds
        )
        outcome, loaded = obstacle or tested(seen.done), seen.loaded
    if isinstance(outcome, Run):
        verifier.witnesses.append(
            EmulatedPass(emulator.level.name, cpu_level, sorted(loaded), emulator.restored)
        )
    return outcome


def _test_on_newer_cpu(verifier: Verifier, step: Step, level: LevelPlan) -> None:
    """The oldest CPU that the dependencies run on may still lack what the audit found in this level's files."""
    if level.name not in verifier.delivery.doubted.values():
        return
    for cpu_level, cpu in level.newer_cpus.items():
        emulator = Emulator(
            verifier.subject,
            step,
            replace(level, qemu_cpu=cpu, force_under_qemu=True),
            verifier.variables,
        )
        step.say("log", f"Testing this level on {emulator.cpu} instead, for the audit.")
        outcome = _test_on(verifier, emulator, cpu_level)
        if isinstance(outcome, Run) or not outcome.needs_newer_cpu:
            return
