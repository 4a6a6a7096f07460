"""The phase build: compiles, tunes, times and assembles the levels, and hands the result over."""

from __future__ import annotations

import json
import os
import shutil
import zipfile
from dataclasses import replace
from pathlib import Path

from .assemble.assembly import Assembly, assemble, keep_published
from .assemble.floor import Levels, build_from_floor
from .assemble.guards import guarded_levels
from .assemble.inventory import Compiled, take_inventory
from .assemble.matching import match
from .benchmark.runs import BenchmarkBed
from .benchmark.stopwatch import Stopwatch
from .build.builder import Builder, LevelWheel
from .build.published import Differences, publishers_among, stays_publishers
from .build.unpacking import files_in
from .commands import output_of
from .elf import read_elf
from .output import StageError, Step, report
from .protocol import (
    KEEP_PUBLISHED,
    REFERENCE_UNUSABLE,
    Binary,
    BuildPlan,
    Facts,
    Finding,
    Gain,
)
from .toolchain.cuda import nvcc_versions
from .toolchain.records import cancelled_levels
from .tune.suitability import refuse_unfit_levers
from .tune.tuning import tune

_STEP = Step("assemble")
_UNDER_EMULATION = "times under emulation say nothing about a real CPU"


def build(plan: BuildPlan) -> None:
    """Writes `Workspace.handover`."""
    workspace = plan.workspace
    workspace.work.mkdir(parents=True)
    builder, stopwatch = Builder(plan), Stopwatch(plan)
    with Step("prepare").running() as step:
        builder.environment.prepare(step)
    levels, differences = _compile(builder)
    # The tests' reference. A fault of a tuned build must not be excused for being in that too.
    untuned_lowest = levels.compiled[0]
    if plan.tune_seconds and plan.emulated_machine:
        report(Finding("not-tuned", "tune", f"Nothing was tuned, since {_UNDER_EMULATION}."))
    elif plan.tune_seconds:
        wheels = tune(builder, stopwatch, levels.compiled, levels.inventory)
        # Even if no candidate won, they were unpacked over the top level's files.
        levels = replace(levels, compiled=wheels, inventory=take_inventory(_STEP, plan, wheels))
        if wheels[0] is not untuned_lowest:
            before = publishers_among(differences)
            differences = match(_STEP, builder, wheels, levels.inventory)
            if lost := sorted(publishers_among(differences) - before):
                raise StageError(_STEP, f"our {lost[0]} no longer matches the published one.")
    shutil.rmtree(builder.environment.clean_source, ignore_errors=True)
    _time_and_assemble(builder, stopwatch, levels, differences)
    if not plan.builds_on_published:
        workspace.ordinary.mkdir()
        shutil.copy(untuned_lowest.path, workspace.ordinary)
    # Tests must not find a library in a build tree.
    shutil.rmtree(workspace.work, ignore_errors=True)


def _compile(builder: Builder) -> tuple[Levels, Differences]:
    """Builds as the options say, and ends the job at once if none of that can be shipped."""
    plan = builder.plan
    if plan.builds_on_published:
        lowest = Step("compile", plan.levels[0].name)
        lowest.say("skipped", "the published wheel is the lowest level")
    if plan.published:
        # The sealed container can install nothing, and is a copy of this one at its first task.
        try:
            builder.environment_for_imports(Step("prepare"))
        except StageError as error:
            error.code = REFERENCE_UNUSABLE
            raise
    levels = build_from_floor(builder, _STEP)
    refuse_unfit_levers(_STEP, plan, levels.inventory)
    if plan.benchmark_command:
        BenchmarkBed(plan, levels.compiled[0].path).prepare(Step("benchmark"))
    differences = match(_STEP, builder, levels.compiled, levels.inventory)
    if differences and all(map(stays_publishers, differences.values())):
        raise keep_published(_STEP, differences, {})
    if plan.pgo and not plan.benchmark_command:
        message = (
            "pgo learned from test-command. Tests spend their time on other code than an"
            " application does, so such a profile gains nothing on average and can cost a tenth of"
            " the speed. Give a benchmark-command, or turn pgo off."
        )
        report(Finding("not-tuned", "pgo", message))
    return levels, differences


def _time_and_assemble(
    builder: Builder,
    stopwatch: Stopwatch,
    levels: Levels,
    differences: Differences,
) -> None:
    plan = builder.plan
    wheels = builder.with_lowest(levels.compiled, levels.lowest)
    gains: dict[str, Gain] = {}
    if plan.benchmark_command and plan.emulated_machine:
        Step("benchmark").say("skipped", _UNDER_EMULATION)
    elif plan.benchmark_command:
        wheels, gains = stopwatch.time_levels(wheels)
    if plan.builds_on_published and len(wheels) == 1:
        cause = "keep the published wheel. On benchmark-command, no level of ours is faster."
        raise StageError(Step("benchmark"), cause, code=KEEP_PUBLISHED)

    _STEP.say("started")
    is_unchanged = wheels == levels.compiled
    inventory = levels.inventory if is_unchanged else take_inventory(_STEP, plan, wheels)
    assembly = assemble(_STEP, plan, wheels, inventory, differences)
    shipped = [each for each in inventory.binaries if (assembly.tree / each.path).exists()]
    build_ids = {elf.build_id for binary in shipped for elf in binary.by_level.values()} - {""}
    report(*cancelled_levels({each.level.name: each.records for each in wheels}, build_ids))
    report(*wheels[-1].records.optimisation_findings(build_ids))
    if not assembly.variants:
        # The higher levels are not shipped, whatever they gained.
        wheels = wheels[:1]
    is_timed = plan.published and gains
    over_published = stopwatch.time_against_published(wheels, assembly.tree) if is_timed else None
    forwarders = [read_elf(assembly.tree / path, plan.workspace.arch) for path in assembly.variants]
    glibcs = [each.oldest_glibc(plan) for each in wheels] + [elf.glibc for elf in forwarders if elf]
    compiled = wheels[plan.builds_on_published :]
    facts = Facts(
        wheel_name=wheels[0].path.name,
        glibc=max(glibcs),
        flags={each.level.name: each.records.flag_changes() for each in wheels},
        binaries=[_describe(binary, compiled, assembly) for binary in shipped],
        compilers=_compilers(wheels),
        build_requirements=builder.environment.venv.installed(),
        system_packages=builder.environment.system_packages,
        gains=gains if assembly.variants else {},
        floor=levels.floor,
        gain_over_published=over_published,
    )
    _write_handover(plan, assembly.tree, facts, build_ids)


def _compilers(wheels: list[LevelWheel]) -> list[str]:
    """The name and version of each compiler that the shim saw."""
    records = [record for each in wheels for record in each.records.all]
    versions = {
        output_of([program, "--version"], os.environ).partition("\n")[0]
        for program in {record.compiler for record in records}
    }
    return sorted(versions - {""} | nvcc_versions({record.nvcc for record in records} - {""}))


def _describe(binary: Compiled, wheels: list[LevelWheel], assembly: Assembly) -> Binary:
    """A binary's entry in the manifest. `wheels` are those that we compiled."""
    return Binary(
        path=binary.path,
        kind=binary.kind,
        level=next(iter(binary.by_level)),
        seen_by_shim=all(
            each.records.saw(elf.build_id)
            for each in wheels
            if (elf := binary.by_level.get(each.level.name))
        ),
        variants=assembly.variants.get(binary.path, {}),
        guarded_levels=guarded_levels(binary, wheels),
        baseline_reason=assembly.kept.get(binary.path, ""),
    )


def _write_handover(plan: BuildPlan, tree: Path, facts: Facts, build_ids: set[str]) -> None:
    with zipfile.ZipFile(plan.workspace.handover, "w", strict_timestamps=False) as archive:
        archive.writestr(Facts.FILE, json.dumps(facts, default=vars))
        for name, path in files_in(tree).items():
            archive.write(path, f"wheel/{name}")
        for path in (plan.workspace.work / "symbols").iterdir():
            if path.name in build_ids:
                archive.write(path, f"symbols/{path.name}")
