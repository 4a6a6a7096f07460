"""What `allwheel inspect` finds, in the shape of its JSON."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from allwheel._cpu.levels import Cpu, this_cpu
from allwheel._installed.choice import chosen_level
from allwheel._installed.differences import Difference, copy_of, differences
from allwheel._installed.environment import environment_of
from allwheel._installed.loaded import Loaded, loaded_by
from allwheel._installed.packages import Package, by_name, packages_in
from allwheel._installed.process import Process
from allwheel._model.target import Target, this_python


@dataclass(frozen=True)
class OurWheel:
    name: str
    version: str
    build_tag: str | None
    levels: list[str]
    level: str | None
    """The one that an import would take here, or that the process has loaded."""
    state: str = "installed"
    """For a process, one of `Loaded`'s."""
    possible_levels: tuple[str, ...] = ()


@dataclass
class Inspection:
    python: str | None
    pid: int | None
    ceiling: str | None
    """ALLWHEEL_LEVEL, as it is here or as the process started with it."""
    packages: list[OurWheel]
    copy: str | None = None
    differences: list[Difference] = field(default_factory=list)


def inspect_environment(python: str | None, requirements: Path | None) -> Inspection:
    environment, cpu, ceiling = (
        environment_of(python),
        this_cpu(),
        os.environ.get("ALLWHEEL_LEVEL") or None,
    )
    packages = by_name(packages_in(environment.folders))
    ours = [
        OurWheel(
            each.name,
            each.version,
            each.build_tag or None,
            levels,
            chosen_level(levels, cpu, ceiling),
        )
        for each in packages.values()
        if (levels := _levels(each))
    ]
    found = Inspection(environment.executable, None, ceiling, ours)
    if requirements:
        _compare(found, requirements, packages, Target(environment.python, cpu.arch))
    return found


def inspect_process(pid: int, requirements: Path | None) -> Inspection:
    process, cpu = Process(pid), this_cpu()
    states = _states(process, cpu)
    # It may have taken a package from another folder than its environment's.
    packages = by_name(
        package for package, _ in sorted(states, key=lambda pair: pair[1].state != "loaded")
    )
    loaded = {package.name: state for package, state in states if packages[package.name] is package}
    ours = [
        OurWheel(
            name,
            each.version,
            each.build_tag or None,
            levels,
            state.level,
            state.state,
            state.possible_levels,
        )
        for name, each in packages.items()
        if (levels := _levels(each)) and (state := loaded[name])
    ]
    found = Inspection(None, pid, process.variables.get("ALLWHEEL_LEVEL") or None, ours)
    if requirements:
        _compare(found, requirements, packages, Target(process.python() or this_python(), cpu.arch))
        stale = [name for name, each in loaded.items() if each.state == "replaced"]
        found.differences += [
            Difference(name, "what is installed", "files from before; restart it") for name in stale
        ]
    return found


def _states(process: Process, cpu: Cpu) -> list[tuple[Package, Loaded]]:
    return [
        (package, loaded_by(process, package, cpu)) for package in packages_in(process.folders())
    ]


def _levels(package: Package) -> list[str]:
    return package.manifest.levels if package.manifest else []


def _compare(
    found: Inspection, requirements: Path, packages: dict[str, Package], target: Target
) -> None:
    copy = copy_of(requirements)
    found.copy, found.differences = str(copy), differences(copy, packages, target)
