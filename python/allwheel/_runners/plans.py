"""Makes the driver's plans from a job's options and the builder's settings."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import abi3info
from packaging.utils import parse_wheel_filename

from allwheel._cpu.levels import Level, levels_of
from allwheel._driver.protocol import (
    NVCC,
    BuildPlan,
    FloorRule,
    LevelPlan,
    SystemPackage,
    VerifyPlan,
    Workspace,
)
from allwheel._model.options import Configuration, Options, split_words
from allwheel._model.settings import BuilderSettings
from allwheel._model.system_packages import system_package
from allwheel._runners.base import Request, Session
from allwheel._source.planner import LevelChoice
from allwheel._source.project import TEST_OPTIONS, Project


def verify_plan(
    request: Request,
    session: Session,
    levels: LevelChoice,
    settings: BuilderSettings,
    project: Project | None = None,
) -> VerifyPlan:
    """How to install and test a wheel. `project` is None for a wheel that has no source."""
    configuration, in_container = request.configuration, bool(session.image)
    options = configuration.options
    workspace = Workspace(
        root=session.root,
        project_folder=session.project_folder,
        package_dir=options.package_dir,
        arch=request.target.arch,
        identifier=request.target.identifier,
        environment=options.environment,
        before_all=options.before_all if in_container or configuration.before_all_was_given else "",
        variables=_installer_variables(settings),
        cache_folder=session.cache_folder,
        cache_limit=settings.cache_limit,
        # On the host, uv's own cache serves every project.
        cache_downloads=in_container and bool(session.cache_folder),
        in_container=in_container,
        pins=list(options.pins),
        system_packages=_system_packages(configuration) if in_container else [],
    )
    tests = without = _test_fields(options, project)
    # An sdist often lacks what cibuildwheel's test options need, so they may be dropped. In a
    # repository, a test that cannot run is a mistake.
    if project and project.is_sdist:
        inherited = (
            key.replace("-", "_") for key in TEST_OPTIONS if key in configuration.inherited_commands
        )
        unset = {name: getattr(Options, name) for name in inherited}
        without = _test_fields(replace(options, **unset), project)
    return VerifyPlan(
        workspace=workspace,
        levels=[_level_plan(level, levels, options) for level in levels.shipped],
        **tests,
        fallback={name: value for name, value in without.items() if value != tests[name]},
        compare_command=options.compare_command,
        benchmark_requires=list(options.benchmark_requires),
        emulated_tests=options.emulated_tests,
        emulation_seconds=settings.emulation_seconds,
        found_test_seconds=settings.found_test_seconds,
        accept=options.accepted,
    )


def _test_fields(options: Options, project: Project | None) -> dict[str, Any]:
    groups = project.group_requirements(options.test_groups) if project else ()
    return {
        "before_test": options.before_test,
        "test_command": options.test_command,
        "test_requires": [*options.test_requires, *groups],
        "test_extras": list(options.test_extras),
        "test_sources": list(options.test_sources),
    }


def build_plan(
    request: Request,
    verify: VerifyPlan,
    project: Project,
    floor_rule: FloorRule | None,
    sealed_inputs: Path,
    published: Path | None,
    settings: BuilderSettings,
) -> BuildPlan:
    """How to build. `sealed_inputs` is the folder that will be `Workspace.sealed_inputs`."""
    options, system = request.configuration.options, project.build_system
    every_level = levels_of(request.target.arch)
    may_install = (
        verify.workspace.in_container and "system-packages" not in request.configuration.cleared
    )
    tune_seconds = settings.tune_seconds * int(options.tune_percent or 100) / 100
    return BuildPlan(
        verify=verify,
        requires=system["requires"],
        backend=system["build-backend"],
        backend_path=system["backend-path"],
        config_settings=split_words(options.config_settings),
        before_build=options.before_build,
        benchmark_command=options.benchmark_command,
        drop_flags=list(options.drop_flags),
        keep_baseline=list(options.keep_baseline),
        exclude_libraries=list(options.exclude_libraries),
        fp_contract=options.fp_contract,
        debug_symbols=options.debug_symbols,
        pgo=options.pgo,
        platform_tag=request.target.platform_tag,
        level_count=len(every_level),
        baseline_flags=list(every_level[0].flags),
        emulated_machine=request.target.is_emulated,
        read_cache=not options.rebuild,
        floor_rule=floor_rule,
        rust=project.rust if may_install else None,
        tuning=list(options.tuning),
        tune_seconds=tune_seconds if options.tune and not request.monitor.tuning else 0,
        reorder_math=options.reorder_math,
        has_workload=(sealed_inputs / verify.workspace.workload.name).exists(),
        published=published.name if published else "",
        from_source=options.from_source,
        tools_date=options.tools_date,
        stable_abi=_stable_abi(published.name) if published else [],
    )


def _stable_abi(wheel_name: str) -> list[str]:
    """The symbols of the limited API that a wheel's abi3 tag promises. Empty without such a tag."""
    tags = parse_wheel_filename(wheel_name)[3]
    minors = [
        int(tag.interpreter.removeprefix("cp3")) for tag in tags if tag.abi.startswith("abi3")
    ]
    entries = (abi3info.FUNCTIONS | abi3info.DATAS).items()
    return [symbol.name for symbol, entry in entries if entry.added.minor <= min(minors, default=0)]


def _system_packages(configuration: Configuration) -> list[SystemPackage]:
    named = [system_package(name, required=True) for name in configuration.options.system_packages]
    found = [system_package(name, required=False) for name in configuration.found_system_packages]
    return [each for each in named + found if each.name != NVCC]


def _level_plan(level: Level, choice: LevelChoice, options: Options) -> LevelPlan:
    siblings = levels_of(level.arch)
    index = siblings.index(level)
    above = siblings[index + 1 :]
    return LevelPlan(
        name=level.name,
        index=index,
        flags=list(level.flags),
        rust_flags=list(level.rust_flags),
        macros=sorted(level.macros),
        runs=level not in choice.untested,
        named=level.name in options.levels,
        qemu_cpu=level.qemu_cpu,
        force_under_qemu=any(higher.qemu_cpu == level.qemu_cpu for higher in above),
        newer_cpus={higher.name: higher.qemu_cpu for higher in above if higher.qemu_cpu},
    )


def _installer_variables(settings: BuilderSettings) -> dict[str, str]:
    """The operator's index and proxy, under each name that a tool reads."""
    names = {
        "PIP_INDEX_URL UV_DEFAULT_INDEX": settings.index_url,
        "PIP_EXTRA_INDEX_URL UV_INDEX": settings.extra_index_url,
        "HTTP_PROXY HTTPS_PROXY http_proxy https_proxy": settings.proxy,
        "NO_PROXY no_proxy": settings.no_proxy,
        "ALLWHEEL_DNF_MIRROR": settings.dnf_mirror,
    }
    return {
        name: value for spellings, value in names.items() for name in spellings.split() if value
    }
