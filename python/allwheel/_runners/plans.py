"""Writes the driver's plan from a job's options and the builder's settings."""

import hashlib
import json
import platform
from dataclasses import replace

from allwheel._cpu.levels import Level, levels_of
from allwheel._csrc import CSRC
from allwheel._driver.protocol import LevelPlan, Plan
from allwheel._model.options import Options, split_words
from allwheel._model.settings import BuilderSettings
from allwheel._runners.base import Request, Session
from allwheel._runners.toolbox import DRIVER
from allwheel._source.cibuildwheel_config import identifier
from allwheel._source.project import Project
from allwheel._source.selection import LevelChoice


def testing_plan(request: Request, session: Session, levels: LevelChoice, settings: BuilderSettings) -> Plan:
    options, every_level = request.options, levels_of(request.arch)
    return Plan(
        root=session.root,
        project_folder=session.project_folder,
        arch=request.arch,
        identifier=identifier(request.python, request.arch),
        levels=[_level_plan(level, levels, options) for level in levels.shipped],
        level_count=len(every_level),
        baseline_flags=list(every_level[0].flags),
        emulated_machine=request.arch != platform.machine(),
        emulation_seconds=settings.emulation_seconds,
        variables=_installer_variables(settings),
        cache_folder=session.cache_folder,
        cache_limit=settings.cache_limit,
        # On the host, uv's own cache serves every project.
        cache_downloads=bool(session.image and session.cache_folder),
        package_dir=options.package_dir,
        environment=options.environment,
        before_all=options.before_all if session.image or options.before_all_was_given else "",
        before_test=options.before_test,
        test_command=options.test_command,
        compare_command=options.compare_command,
        test_requires=list(options.test_requires),
        test_extras=list(options.test_extras),
        test_sources=list(options.test_sources),
        emulated_tests=options.emulated_tests,
    )


def building_plan(plan: Plan, options: Options, project: Project, inputs: list[str]) -> Plan:
    """`inputs` identify the source and the image."""
    system = project.build_system
    plan = replace(
        plan,
        test_requires=[*plan.test_requires, *project.group_requirements(options.test_groups)],
        build_requires=system["requires"],
        build_backend=system["build-backend"],
        backend_path=system["backend-path"],
        config_settings=split_words(options.config_settings),
        before_build=options.before_build,
        benchmark_command=options.benchmark_command,
        drop_flags=list(options.drop_flags),
        fp_contract=options.fp_contract,
        debug_symbols=options.debug_symbols,
        pgo=options.pgo,
        read_cache=not options.rebuild,
    )
    # What these commands fetch or measure can change while the source does not.
    if plan.before_all or plan.before_build or plan.pgo or plan.benchmark_command:
        return plan
    builder = [
        path.read_text()
        for folder in (DRIVER, CSRC)
        for path in sorted(folder.rglob("*.[chp]*"))
        if _is_source(path.suffix)
    ]
    choices = [plan.package_dir, plan.config_settings, plan.drop_flags, plan.fp_contract, plan.debug_symbols]
    key = json.dumps([inputs, builder, choices, [(level.name, level.flags) for level in plan.levels]])
    return replace(plan, build_key=hashlib.sha256(key.encode()).hexdigest())


def _is_source(suffix: str) -> bool:
    return suffix in (".py", ".c", ".h")


def _level_plan(level: Level, choice: LevelChoice, options: Options) -> LevelPlan:
    siblings = levels_of(level.arch)
    index = siblings.index(level)
    return LevelPlan(
        name=level.name,
        index=index,
        flags=list(level.flags),
        rust_flags=list(level.rust_flags),
        runs=level not in choice.untested,
        named=level.name in options.levels,
        qemu_cpu=level.qemu_cpu,
        force_under_qemu=any(higher.qemu_cpu == level.qemu_cpu for higher in siblings[index + 1 :]),
    )


def _installer_variables(settings: BuilderSettings) -> dict[str, str]:
    names = {
        "PIP_INDEX_URL UV_DEFAULT_INDEX": settings.index_url,
        "PIP_EXTRA_INDEX_URL UV_INDEX": settings.extra_index_url,
        "HTTP_PROXY HTTPS_PROXY http_proxy https_proxy": settings.proxy,
        "NO_PROXY no_proxy": settings.no_proxy,
    }
    return {name: value for spellings, value in names.items() for name in spellings.split() if value}
