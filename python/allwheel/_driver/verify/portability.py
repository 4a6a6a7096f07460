"""Runs any wheel, ours or not, on ever newer emulated CPUs, until one of them gets through."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from ..output import StageError, Step
from ..protocol import EmulatedPass, LoadEvidence, Portability, Trial, VerifyInput
from .emulation import Emulator
from .subject import Imports, Subject, packages_of


def check(delivery: VerifyInput) -> Portability:
    plan, subject = delivery.plan, Subject(delivery)
    subject.testbed.restore_start_up_files(Step("verify"))
    variables = subject.testbed.variables(Step("verify"))
    Step("verify").say("skipped", "a check rests on its runs under emulation")
    trials: list[Trial] = []
    witnesses: list[EmulatedPass] = []
    shipped, got_through = "", False
    for level in plan.levels:
        # What the forwarders choose on this level's CPU.
        shipped = level.name if level.name in subject.levels else shipped
        step = Step("emulate", level.name)
        emulator = Emulator(subject, step, replace(level, name=shipped or level.name), variables)
        # A higher level has files of its own, about which the run that got through says nothing.
        is_wanted = not got_through or (
            plan.test_command and level.name in delivery.doubted.values()
        )
        if emulator.unavailable or not is_wanted:
            continue
        try:
            with step.beginning():
                trial = _attempt(subject, emulator, level.name, witnesses)
            step.say("skipped" if trial.outcome == "not run" else "passed", trial.outcome)
        except StageError as error:
            trial = Trial(level.name, emulator.cpu, "failed", error.cause, error.instruction)
        trials.append(trial)
        got_through |= trial.outcome == ("tested" if plan.test_command else "imported")
    unseen = delivery.doubted.keys() - {file for each in witnesses for file in each.loaded}
    natively = _loaded_natively(subject, variables) if witnesses and unseen else []
    return Portability(trials, LoadEvidence(witnesses, natively))


def _loaded_natively(subject: Subject, variables: dict[str, str]) -> list[str]:
    """Tells a file that its package keeps from old CPUs from one that the tests never use."""
    step, plan = Step("verify"), subject.plan
    step.say("log", "Running the tests on the real CPU, to see which files they load there.")
    subject.run(
        step,
        plan.test_command,
        {**subject.traced(variables), **subject.loader.start()},
        plan.emulation_seconds,
    )
    return sorted(subject.paths_of(subject.files_loaded()))


def _attempt(
    subject: Subject, emulator: Emulator, cpu_level: str, witnesses: list[EmulatedPass]
) -> Trial:
    trial = partial(Trial, cpu_level, emulator.cpu)
    modules = [each.path for each in subject.binaries if each.kind == "module"]
    paths = [each.path for each in subject.binaries]
    # The packages first: one with dispatch of its own guards modules that would die if imported directly.
    politely = Imports(
        packages=packages_of(paths), modules=[path for path in modules if "/" not in path]
    )
    _, obstacle = emulator.attempt(subject.import_command(politely))
    if obstacle:
        _, obstacle = emulator.attempt(
            subject.import_command(Imports(modules=modules, libraries=[] if modules else paths))
        )
    if obstacle:
        return trial("not run", obstacle.note, needs_newer_cpu=obstacle.needs_newer_cpu)
    if not subject.plan.test_command:
        return trial("imported", emulator.note)
    seen, obstacle = emulator.attempt(subject.plan.test_command, subject.plan.emulation_seconds)
    if obstacle:
        return trial(
            "imported", f"not tested: {obstacle.note}", needs_newer_cpu=obstacle.needs_newer_cpu
        )
    witnesses.append(
        EmulatedPass(emulator.level.name, cpu_level, sorted(seen.loaded), emulator.restored)
    )
    return trial("tested", emulator.note)
