"""The planner: a source, its options and what the builders can do give a build's jobs.

`plan_build` gives each job its target and configuration, for a local build, a farm and its client
alike. `choose_levels` is a step of its own, since a farm repeats it when its workers change.
"""

import tempfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from packaging.specifiers import SpecifierSet

from allwheel._cpu.levels import ARCHS, Level, in_order, levels_of, this_cpu
from allwheel._errors import InputError
from allwheel._model.options import Configuration, Options
from allwheel._model.settings import BuilderSettings, SourceLimits
from allwheel._model.target import Target, allows, minor_of, this_python
from allwheel._source.archive.unpacking import unpack
from allwheel._source.project import Project, read_project


@dataclass(frozen=True)
class Capabilities:
    """What the builders can do: this machine, or a farm's workers."""

    pythons: Sequence[str]
    """Those to build for if the options name none. `archs` is a default too."""
    archs: Sequence[str]
    source_limits: SourceLimits
    recipes: Path | None = None
    """The operator's folder of them."""

    @classmethod
    def of_this_machine(cls, settings: BuilderSettings) -> Self:
        return cls([this_python()], [this_cpu().arch], settings.source_limits, settings.recipes)


@dataclass(frozen=True)
class PlannedBuild:
    """A project, and the jobs that build it."""

    project: Project
    jobs: dict[Target, Configuration]
    """By architecture, and within one the oldest Python first."""


@contextmanager
def plan_build(
    archive: Path, given: Mapping[str, Any], capabilities: Capabilities, scratch: Path | None = None
) -> Iterator[PlannedBuild]:
    """Plans a build, and runs none of its code. The project's files last until the block ends."""
    with tempfile.TemporaryDirectory(prefix="allwheel-", dir=scratch) as folder:
        root = unpack(
            archive, Path(folder), capabilities.source_limits, str(given.get("package-dir", ""))
        )
        project = read_project(root, given, capabilities.recipes)
        options = project.common_options
        targets = [
            Target(python, arch)
            for arch in dict.fromkeys(options.archs or capabilities.archs)
            for python in choose_pythons(project, options, capabilities.pythons)
        ]
        yield PlannedBuild(project, {target: project.configuration(target) for target in targets})


@dataclass(frozen=True)
class LevelChoice:
    """The CPU levels of one job."""

    shipped: tuple[Level, ...]
    untested: tuple[Level, ...] = ()
    """Those of `shipped` that nothing can run."""
    left_out: tuple[Level, ...] = ()
    """Default levels that are not shipped, because nothing can run them."""


def runnable_levels(settings: BuilderSettings) -> tuple[Level, ...]:
    """This CPU's levels, and those of other architectures that the operator lets QEMU run."""
    cpu = this_cpu()
    emulated = set(settings.emulated_archs.replace(",", " ").split()) - {cpu.arch}
    if not emulated <= set(ARCHS):
        raise InputError(
            f"ALLWHEEL_EMULATED_ARCHS is {settings.emulated_archs!r}. Choose from:"
            f" {', '.join(ARCHS)}."
        )
    return (
        *cpu.levels,
        *(level for arch in sorted(emulated) for level in levels_of(arch) if level.qemu_cpu),
    )


def choose_levels(options: Options, arch: str, runnable: Collection[Level]) -> LevelChoice:
    """The levels that the options name or, by default, all that can be run and so tested."""
    named = tuple(level for level in in_order(options.levels) if level.arch == arch)
    wanted = named or levels_of(arch)
    tested = tuple(level for level in wanted if level in runnable)
    beyond = tuple(level for level in wanted if level not in runnable)
    if not any(level.arch == arch for level in runnable):
        raise InputError(
            f"No machine here can run {arch}. Build on one that does, take it out of 'archs', "
            f"or allow slow, emulated builds with ALLWHEEL_EMULATED_ARCHS={arch}."
        )
    if not tested or (named and beyond and not options.ship_untested):
        remedy = (
            "set ship-untested to ship it without tests"
            if tested
            else "add a level that can be run here"
        )
        raise InputError(
            f"No machine here can run {', '.join(level.name for level in beyond)}, so it cannot be"
            f" tested. Build on a CPU that has it, take it out of 'levels', or {remedy}."
        )
    if options.ship_untested:
        return LevelChoice(wanted, untested=beyond)
    return LevelChoice(tested, left_out=beyond)


def choose_pythons(project: Project, options: Options, default: Sequence[str]) -> list[str]:
    """Those that the project allows. The oldest comes first, as its abi3 wheel serves the rest."""
    wanted = sorted(set(options.python or default), key=lambda python: (minor_of(python), python))
    allowed = SpecifierSet(project.requires_python or "")
    chosen = [python for python in wanted if allows(allowed, python)]
    if not chosen:
        raise InputError(
            f"The project requires Python {project.requires_python}, which rules out"
            f" {', '.join(wanted)}. Name another version with the 'python' option."
        )
    return chosen
