"""The driver's first phase: from the source to a bundle of the final wheel's files and the facts about them."""

from __future__ import annotations

import json
import os
import re
import shutil
import zipfile
from pathlib import Path

from .assemble.guards import guarded_levels, refuse_flags_on_everything
from .assemble.inventory import Binary, take_inventory
from .assemble.variants import Merger
from .build import caching
from .build.builder import Builder, LevelBuild
from .build.timing import Gain, time_levels
from .build.training import build_with_profiles
from .commands import output_of
from .elf import read_elf
from .environments import base_variables
from .output import Step
from .protocol import Plan


def build(plan: Plan) -> None:
    plan.work.mkdir(parents=True)
    builder = Builder(plan)
    with Step("prepare").running() as step:
        builder.make_environment(step)
        variables = builder.variables(step, builder.lowest_toolchain("identity", plan.project))
        kept = caching.place_of_build(plan, builder.venv.installed(), variables)
        reused = kept is not None and caching.restore_build(plan, kept)
        if not reused:
            builder.ask_for_more_requirements(step)
        caching.trim_downloads(plan, builder.venv.uv(step), base_variables(plan))

    if reused:
        step.say(
            "note", "Nothing has changed since the last build, so its binaries are used. --rebuild overrides this."
        )
        for level in plan.levels:
            Step("compile", level.name).say("passed", "from the last build")
    else:
        _compile_and_merge(builder)
        if kept:
            caching.keep_build(plan, kept)
    # Tests must not find a library in a build tree.
    shutil.rmtree(plan.work, ignore_errors=True)


def _compile_and_merge(builder: Builder) -> None:
    plan = builder.plan
    builds = build_with_profiles(builder) if plan.pgo else builder.build_levels(plan.levels)
    step = Step("assemble")
    inventory = take_inventory(step, plan, builds)
    refuse_flags_on_everything(inventory.binaries, builds)

    gains: dict[str, Gain] = {}
    pruned: list[str] = []
    if plan.benchmark_command and plan.emulated_machine:
        Step("benchmark").say("skipped", "times under emulation say nothing about a real CPU")
    elif plan.benchmark_command:
        gains, pruned = time_levels(plan, builds)
    if pruned:
        builds = [each for each in builds if each.level.name not in pruned]
        inventory = take_inventory(step, plan, builds)

    step.say("started")
    merger = Merger(step, plan, builds, inventory)
    merger.merge()
    shipped = [each for each in inventory.binaries if (inventory.tree / each.path).exists()]
    forwarders = [read_elf(inventory.tree / path, plan.arch) for path in merger.variants]
    compilers = sorted({record.compiler for each in builds for record in each.records.all})
    facts = {
        "wheel_name": builds[0].wheel.name,
        "glibc": max([*map(_oldest_glibc, builds), *(elf.glibc for elf in forwarders if elf)]),
        "flags": {each.level.name: each.records.flag_changes() for each in builds},
        "binaries": [_describe(binary, builds, merger.variants.get(binary.path, {})) for binary in shipped],
        "compilers": sorted(
            {output_of([each, "--version"], os.environ).partition("\n")[0] for each in compilers} - {""}
        ),
        "build_requirements": builder.venv.installed(),
        "gains": {level: each._asdict() for level, each in gains.items()},
        "warnings": inventory.warnings + merger.warnings,
    }
    build_ids = {elf.build_id for binary in shipped for elf in binary.builds.values() if elf.build_id}
    _write_bundle(plan, inventory.tree, facts, build_ids)


def _oldest_glibc(build: LevelBuild) -> int:
    """From the tags that auditwheel found true."""
    return min(map(int, re.findall(r"manylinux_2_(\d+)_", build.wheel.name.rpartition("-")[2])), default=0)


def _describe(binary: Binary, builds: list[LevelBuild], variants: dict[str, str]) -> dict[str, object]:
    own = [(each.records, binary.builds[each.level.name]) for each in builds if each.level.name in binary.builds]
    return {
        "path": binary.path,
        "kind": binary.kind,
        "level": next(iter(binary.builds)),
        "seen_by_shim": all(records.saw(elf.build_id) for records, elf in own),
        "variants": variants,
        "guarded_levels": guarded_levels(binary, builds),
    }


def _write_bundle(plan: Plan, tree: Path, facts: object, build_ids: set[str]) -> None:
    with zipfile.ZipFile(plan.bundle, "w", strict_timestamps=False) as bundle:
        bundle.writestr("facts.json", json.dumps(facts))
        for path in tree.rglob("*"):
            if path.is_file():
                bundle.write(path, f"wheel/{path.relative_to(tree)}")
        for path in (plan.work / "symbols").iterdir():
            if path.name in build_ids:
                bundle.write(path, f"symbols/{path.name}")
