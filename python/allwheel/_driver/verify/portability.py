"""The phase check: runs any wheel, ours or not, on ever newer emulated CPUs."""

from __future__ import annotations

from functools import partial

from ..output import StageError, Step
from ..protocol import LoadEvidence, Portability, Trial, VerifyInput
from .emulation.emulator import Emulator
from .wheel import WheelUnderTest, packages_of


def check(given: VerifyInput) -> Portability:
    """Goes up the levels until one CPU gets through."""
    plan, wheel, step = given.plan, WheelUnderTest(given), Step("verify")
    wheel.activate(step)
    step.say("skipped", "a check rests on its runs under emulation")
    trials = []
    chosen, got_through = "", False
    for level in plan.levels:
        if level.name in wheel.levels:
            # What the forwarders choose on this level's CPU.
            chosen = level.name
        emulator = Emulator(wheel, level, chosen or level.name)
        # A higher level has files of its own, about which the run that got through says nothing.
        is_doubted = plan.test_command and level.name in given.doubted.values()
        if emulator.unavailable or (got_through and not is_doubted):
            continue
        try:
            with emulator.step.beginning() as cell:
                trial = _attempt(wheel, emulator, level.name)
            cell.say("skipped" if trial.outcome == "not run" else "passed", trial.outcome)
        except StageError as error:
            trial = Trial(level.name, emulator.cpu, "failed", error.cause, error.instruction)
        trials.append(trial)
        got_through |= trial.outcome == ("tested" if plan.test_command else "imported")

    seen = {file for each in wheel.emulated_passes for file in each.loaded}
    if wheel.emulated_passes and given.doubted.keys() - seen:
        # This tells a file that its package keeps from old CPUs from one that no test uses.
        step.say("log", "Running the tests on the real CPU, to see which files they load there.")
        variables = wheel.traced("") | wheel.loader.start()
        wheel.run(step, plan.test_command, variables, seconds=plan.emulation_seconds)
        wheel.loaded_natively = wheel.paths_loaded()
    return Portability(trials, LoadEvidence(wheel.emulated_passes, sorted(wheel.loaded_natively)))


def _attempt(wheel: WheelUnderTest, emulator: Emulator, cpu_level: str) -> Trial:
    plan, trial = wheel.plan, partial(Trial, cpu_level, emulator.cpu)
    modules = [each.path for each in wheel.binaries if each.kind == "module"]
    paths = [each.path for each in wheel.binaries]
    # Packages first: one with dispatch of its own guards modules that a direct import would kill.
    obstacle = emulator.attempt_imports(
        packages=packages_of(paths), modules=[path for path in modules if "/" not in path]
    ) and emulator.attempt_imports(modules=modules, libraries=[] if modules else paths)
    if obstacle:
        return trial("not run", obstacle.note, needs_newer_cpu=obstacle.needs_newer_cpu)
    if not plan.test_command:
        return trial("imported", emulator.note)
    if obstacle := emulator.attempt(plan.test_command, plan.emulation_seconds):
        note = f"not tested: {obstacle.note}"
        return trial("imported", note, needs_newer_cpu=obstacle.needs_newer_cpu)
    emulator.record_pass(cpu_level)
    return trial("tested", emulator.note)
