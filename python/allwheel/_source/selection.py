"""Decides which Pythons and which levels a build gets."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from packaging.specifiers import SpecifierSet

from allwheel._cpu.levels import ARCHS, Level, in_order, levels_of, this_cpu
from allwheel._errors import InputError
from allwheel._model.options import Options
from allwheel._model.settings import BuilderSettings
from allwheel._model.target import allows, minor_of
from allwheel._source.project import Project


@dataclass(frozen=True)
class LevelChoice:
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
    """Oldest first, since an abi3 wheel built for it serves the rest."""
    wanted = sorted(set(options.python or default), key=lambda python: (minor_of(python), python))
    allowed = SpecifierSet(project.requires_python or "")
    chosen = [python for python in wanted if allows(allowed, python)]
    if not chosen:
        raise InputError(
            f"The project requires Python {project.requires_python}, which rules out"
            f" {', '.join(wanted)}. Name another version with the 'python' option."
        )
    return chosen
