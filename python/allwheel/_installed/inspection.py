"""What `allwheel inspect` finds, in the shape of its JSON."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from allwheel._cpu.levels import this_cpu
from allwheel._errors import InputError
from allwheel._installed.differences import Difference, copy_of, differences
from allwheel._installed.environment import environment_of
from allwheel._installed.loaded import chosen_level, loaded_by
from allwheel._installed.packages import Package, by_name, packages_in
from allwheel._installed.process import Process
from allwheel._model.target import Target, this_python

if TYPE_CHECKING:
    from allwheel._client.client import Client


@dataclass(frozen=True)
class OurWheel:
    """An installed wheel that Allwheel built."""

    name: str
    version: str
    build_tag: str | None
    levels: list[str]
    level: str | None = None
    """The one that an import would take here, or that the process has loaded."""
    state: str = "installed"
    """For a process, one of `Loaded`'s."""
    possible_levels: tuple[str, ...] = ()
    index_state: str | None = None
    """If the farm was asked, what its index does with the wheel, or `unknown`."""
    index_reason: str = ""


@dataclass
class Inspection:
    """What was found in an environment (`python`) or in a process (`pid`)."""

    python: str | None
    pid: int | None
    ceiling: str | None
    """ALLWHEEL_LEVEL, as it is here or as the process started with it."""
    packages: list[OurWheel]
    copy: str | None = None
    differences: list[Difference] = field(default_factory=list)


def inspect_environment(python: str | None, requirements: Path | None) -> Inspection:
    environment, cpu = environment_of(python), this_cpu()
    found = Inspection(environment.executable, None, os.environ.get("ALLWHEEL_LEVEL") or None, [])
    packages = by_name(packages_in(environment.folders))
    for package in packages.values():
        if wheel := _our_wheel(package):
            level = chosen_level(wheel.levels, cpu, found.ceiling)
            found.packages.append(replace(wheel, level=level))
    if requirements:
        _compare(found, requirements, packages, Target(environment.python, cpu.arch))
    return found


def inspect_process(pid: int, requirements: Path | None) -> Inspection:
    process, cpu = Process(pid), this_cpu()
    found = Inspection(None, pid, process.variables.get("ALLWHEEL_LEVEL") or None, [])
    installed = packages_in(process.folders())
    uses = {package.info: loaded_by(process, package, cpu) for package in installed}
    # It may have taken a package from another folder than its environment's.
    packages = by_name(sorted(installed, key=lambda package: uses[package.info].state != "loaded"))
    if requirements:
        _compare(found, requirements, packages, Target(process.python() or this_python(), cpu.arch))
    for name, package in packages.items():
        use = uses[package.info]
        if wheel := _our_wheel(package):
            found.packages.append(replace(wheel, **vars(use)))
        if requirements and use.state == "replaced":
            stale = Difference(name, "what is installed", "files from before; restart it")
            found.differences.append(stale)
    return found


def with_index_state(wheel: OurWheel, client: "Client") -> OurWheel:
    """The wheel, with what the farm's index now does with it."""
    try:
        known = client.wheels(wheel.name)
    except InputError as error:
        if error.code != "not_found":
            raise
        known = []
    # Each job's build tag has a random part, so another farm's wheel never matches.
    for each in known:
        if each.filename.split("-")[2] == wheel.build_tag:
            return replace(wheel, index_state=each.index_state, index_reason=each.index_reason)
    return replace(wheel, index_state="unknown", index_reason="This farm did not build it.")


def _our_wheel(package: Package) -> OurWheel | None:
    if not package.manifest:
        return None
    return OurWheel(
        package.name, package.version, package.build_tag or None, package.manifest.levels
    )


def _compare(
    found: Inspection, requirements: Path, packages: dict[str, Package], target: Target
) -> None:
    copy = copy_of(requirements)
    found.copy, found.differences = str(copy), differences(copy, packages, target)
