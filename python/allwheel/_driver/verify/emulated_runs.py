"""Runs each level's imports and tests on the oldest CPU that it is for."""

from __future__ import annotations

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from ..protocol import LevelPlan, Run
from .command_tests import CommandTests
from .emulation.emulator import Emulator
from .found.judging import FoundTests
from .wheel import WheelUnderTest


def emulate(
    wheel: WheelUnderTest, tests: CommandTests | FoundTests | None, levels: list[LevelPlan]
) -> dict[str, Run]:
    """Each level's run under emulation."""
    if not (wheel.plan.emulated_tests and wheel.plan.emulation_seconds):
        tests = None
    if tests or wheel.workspace.in_container:
        return {level.name: _run_level(wheel, tests, level) for level in levels}

    # Imports alone run at once, each in a copy of the environment. In a container, copies are slow.
    def run_in_a_copy(level: LevelPlan) -> tuple[str, Run]:
        copy = WheelUnderTest(wheel.given, f"testbed/{level.name}")
        shutil.copytree(wheel.venv.folder, copy.venv.folder, symlinks=True, copy_function=os.link)
        copy.environ, copy.import_errors = copy.venv.activated(wheel.environ), wheel.import_errors
        return level.name, _run_level(copy, None, level)

    with ThreadPoolExecutor(len(levels)) as pool:
        return dict(pool.map(run_in_a_copy, levels))


def _run_level(
    wheel: WheelUnderTest, tests: CommandTests | FoundTests | None, level: LevelPlan
) -> Run:
    emulator = Emulator(wheel, level, level.name)
    step = emulator.step
    if emulator.unavailable:
        step.say("skipped", emulator.unavailable)
        return Run("not run", note=emulator.unavailable)
    with step.beginning():
        run = _import_and_test(wheel, tests, emulator, level)
    run = replace(run, cpu=emulator.cpu, note=run.note or emulator.note)
    ending = "; ".join(filter(None, [run.outcome, run.note]))
    step.say("skipped" if run.outcome == "not run" else "passed", ending)
    return run


def _import_and_test(
    wheel: WheelUnderTest,
    tests: CommandTests | FoundTests | None,
    emulator: Emulator,
    level: LevelPlan,
) -> Run:
    """Gets as far as the CPU allows: tested, imported, or only loaded."""
    imports = wheel.imports(level.name)
    run = Run("imported")
    obstacle = emulator.attempt_imports(**imports, tolerated=list(wheel.import_errors[level.name]))
    if obstacle:
        # Opening the variants still runs their constructors.
        variants = [
            each.variants.get(level.name, each.path)
            for each in wheel.binaries
            if each.path in imports["modules"] + imports["libraries"]
        ]
        failed = emulator.attempt_imports(libraries=variants)
        run = Run("not run" if failed else "loaded", note=obstacle.note)
    if not tests or not tests.can_emulate(level.name):
        return run
    if not obstacle or not obstacle.needs_newer_cpu:
        outcome = tests.run_emulated(emulator)
        if isinstance(outcome, Run):
            emulator.record_pass(level.name)
            return outcome
        obstacle, run = outcome, replace(run, note=f"not tested: {outcome.note}")

    # The oldest CPU that the dependencies run on may still lack what the audit found in the level.
    for cpu_level, cpu in level.newer_cpus.items():
        if not obstacle.needs_newer_cpu or level.name not in wheel.given.doubted.values():
            break
        newer = Emulator(wheel, replace(level, qemu_cpu=cpu, force_under_qemu=True), level.name)
        newer.step.say("log", f"Testing this level on {newer.cpu} instead, for the audit.")
        outcome = tests.run_emulated(newer)
        if isinstance(outcome, Run):
            newer.record_pass(cpu_level)
            break
        obstacle = outcome
    return run
