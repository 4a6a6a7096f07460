"""The phase build: from the source to a handover of the final wheel's files and the facts about them."""

from __future__ import annotations

import json
import os
import shutil
import zipfile
from pathlib import Path

from .assemble.assembly import Assembly, assemble, keep_published
from .assemble.floor import Levels, build_from_floor
from .assemble.guards import guarded_levels
from .assemble.inventory import Compiled, take_inventory
from .assemble.matching import match
from .build.benchmark import Track
from .build.builder import Builder, LevelWheel
from .build.cuda import nvcc_versions
from .build.measuring import Stopwatch, Timing
from .build.published import Differences, stays_publishers
from .build.records import cancelled_levels
from .build.training import TRAINED_ON_TESTS
from .commands import output_of
from .elf import read_elf
from .output import StageError, Step, report
from .protocol import KEEP_PUBLISHED, REFERENCE_UNUSABLE, Binary, BuildPlan, Facts, Finding
from .tune.fitness import refuse_unfit_levers
from .tune.tuning import Tuned, tune

_STEP = Step("assemble")


def make_handover(plan: BuildPlan) -> None:
    plan.workspace.work.mkdir(parents=True)
    builder = Builder(plan)
    with Step("prepare").running() as step:
        builder.make_environment(step)
        builder.ask_for_more_requirements(step)
        builder.venv.trim_downloads(step)
    levels, differences = _compile(builder)
    tuned, timing, stopwatch = _tune_and_time(builder, levels)
    if tuned.tuning and tuned.tuning.gain:
        differences = match(_STEP, builder, tuned.wheels, take_inventory(_STEP, plan, tuned.wheels))
    _assemble(builder, levels, tuned, timing, stopwatch, differences)
    # Tests must not find a library in a build tree.
    shutil.rmtree(plan.workspace.work, ignore_errors=True)


def _compile(builder: Builder) -> tuple[Levels, Differences]:
    """Ends the job at once if nothing that it compiled can be shipped."""
    plan = builder.plan
    if plan.builds_on_published:
        Step("compile", plan.levels[0].name).say(
            "skipped", "the published wheel is the lowest level"
        )
    if plan.published:
        # The sealed container is a copy of this one as it is at the first errand, and can install nothing.
        try:
            builder.environment_for_imports(Step("prepare"))
        except StageError as error:
            error.code = REFERENCE_UNUSABLE
            raise
    levels = build_from_floor(builder, _STEP)
    refuse_unfit_levers(_STEP, plan, levels.inventory)
    if plan.benchmark_command:
        Track(plan, levels.compiled[0].path).lay(Step("benchmark"))
    differences = match(_STEP, builder, levels.compiled, levels.inventory)
    if differences and all(map(stays_publishers, differences.values())):
        raise keep_published(_STEP, differences, {})
    if plan.pgo and not plan.benchmark_command:
        report(Finding("not-tuned", "pgo", TRAINED_ON_TESTS))
    return levels, differences


def _tune_and_time(builder: Builder, levels: Levels) -> tuple[Tuned, Timing, Stopwatch]:
    plan = builder.plan
    timing, stopwatch, tuned = Timing(), Stopwatch(plan), Tuned(levels.compiled, levels.compiled[0])
    if plan.tune_seconds and plan.emulated_machine:
        message = "Nothing was tuned, since times under emulation say nothing about a real CPU."
        report(Finding("not-tuned", "tune", message))
    elif plan.tune_seconds:
        tuned = tune(builder, stopwatch, levels.compiled, levels.inventory)
    builder.discard_sources()
    if plan.benchmark_command and plan.emulated_machine:
        Step("benchmark").say("skipped", "times under emulation say nothing about a real CPU")
    elif plan.benchmark_command:
        timing = stopwatch.time_levels(builder.with_lowest(tuned.wheels, levels.lowest))
    return tuned, timing, stopwatch


def _assemble(
    builder: Builder,
    levels: Levels,
    tuned: Tuned,
    timing: Timing,
    stopwatch: Stopwatch,
    differences: Differences,
) -> None:
    plan, gains = builder.plan, timing.gains
    wheels = [
        each
        for each in builder.with_lowest(tuned.wheels, levels.lowest)
        if each.level.name not in timing.pruned
    ]
    if plan.builds_on_published and len(wheels) == 1:
        cause = "keep the published wheel. On benchmark-command, no level of ours is faster."
        raise StageError(Step("benchmark"), cause, code=KEEP_PUBLISHED)
    _STEP.say("started")
    is_unchanged = wheels == levels.compiled and not plan.tune_seconds
    inventory = levels.inventory if is_unchanged else take_inventory(_STEP, plan, wheels)
    assembly = assemble(_STEP, plan, wheels, inventory, differences)
    shipped = [each for each in inventory.binaries if (assembly.tree / each.path).exists()]
    build_ids = {
        elf.build_id for binary in shipped for elf in binary.by_level.values() if elf.build_id
    }
    report(*cancelled_levels({each.level.name: each.records for each in wheels}, build_ids))
    report(*wheels[-1].records.optimisation_findings(build_ids))
    if not assembly.variants:
        # The higher levels are not shipped, whatever they gained.
        wheels, gains = wheels[:1], {}
    is_timed = plan.published and timing.gains
    gain_over_published = (
        stopwatch.time_against_published(wheels, assembly.tree) if is_timed else None
    )
    forwarders = [read_elf(assembly.tree / path, plan.workspace.arch) for path in assembly.variants]
    records = [record for each in wheels for record in each.records.all]
    versions = (
        output_of([each, "--version"], os.environ)
        for each in {record.compiler for record in records}
    )
    compilers = {each.partition("\n")[0] for each in versions} | nvcc_versions(
        record.nvcc for record in records
    )
    facts = Facts(
        wheel_name=wheels[0].path.name,
        glibc=max(
            [
                *(each.oldest_glibc(plan) for each in wheels),
                *(elf.glibc for elf in forwarders if elf),
            ]
        ),
        flags={each.level.name: each.records.flag_changes() for each in wheels},
        binaries=[
            _describe(binary, wheels[plan.builds_on_published :], assembly) for binary in shipped
        ],
        compilers=sorted(compilers - {""}),
        build_requirements=builder.venv.installed(),
        system_packages=builder.system_packages,
        gains=gains,
        floor=levels.floor,
        gain_over_published=gain_over_published,
        tuning=tuned.tuning,
    )
    _write_handover(plan, assembly.tree, facts, build_ids)
    if not plan.builds_on_published:
        plan.workspace.ordinary.mkdir()
        shutil.copy(tuned.untuned_lowest.path, plan.workspace.ordinary)


def _describe(binary: Compiled, wheels: list[LevelWheel], assembly: Assembly) -> Binary:
    """`wheels` are those that we compiled."""
    own = [
        (each.records, binary.by_level[each.level.name])
        for each in wheels
        if each.level.name in binary.by_level
    ]
    seen = all(records.saw(elf.build_id) for records, elf in own)
    return Binary(
        path=binary.path,
        kind=binary.kind,
        level=next(iter(binary.by_level)),
        seen_by_shim=seen,
        variants=assembly.variants.get(binary.path, {}),
        guarded_levels=guarded_levels(binary, wheels),
        baseline_reason=assembly.kept.get(binary.path, ""),
    )


def _write_handover(plan: BuildPlan, tree: Path, facts: Facts, build_ids: set[str]) -> None:
    with zipfile.ZipFile(plan.workspace.handover, "w", strict_timestamps=False) as archive:
        archive.writestr(Facts.FILE, json.dumps(facts, default=vars))
        for path in tree.rglob("*"):
            if path.is_file():
                archive.write(path, f"wheel/{path.relative_to(tree)}")
        for path in (plan.workspace.work / "symbols").iterdir():
            if path.name in build_ids:
                archive.write(path, f"symbols/{path.name}")
