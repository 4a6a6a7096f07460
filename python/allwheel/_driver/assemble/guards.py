"""Tells a project with dispatch of its own from one that compiles everything above the level.

The first guards its newer code with a check of the CPU. The second would crash on an old one.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain

from ..build.builder import LevelWheel
from ..output import StageError, Step, levels_advice
from ..protocol import listed
from .inventory import Compiled, Inventory


def guarded_levels(binary: Compiled, wheels: list[LevelWheel]) -> list[str]:
    """The levels that the whole binary is above, where only the project's check makes it safe."""
    return [
        wheel.level.name
        for wheel in wheels
        if (elf := binary.by_level.get(wheel.level.name))
        and wheel.records.wholly_above(elf.build_id)
    ]


def seen_build_ids(inventory: Inventory, wheel: LevelWheel) -> Iterator[str]:
    """Those of the project's own binaries that the shim saw linked."""
    build_ids = (each.by_level[wheel.level.name].build_id for each in inventory.own)
    return filter(wheel.records.saw, build_ids)


def flags_on_everything(inventory: Inventory, wheel: LevelWheel) -> list[dict[str, list[str]]]:
    """If all code was compiled above the level: for each binary, the flags and their files."""
    blamed = list(map(wheel.records.wholly_above, seen_build_ids(inventory, wheel)))
    return blamed if all(blamed) else []


def refusal(inventory: Inventory, wheels: list[LevelWheel], explanation: str) -> StageError:
    """The error for a project that would crash on its lowest level, with the ways out."""
    levels = [wheel.level.name for wheel in wheels]
    blamed = [flags_on_everything(inventory, wheel) for wheel in wheels]
    flags = [list(dict.fromkeys(chain(*each))) for each in blamed]
    files = sorted({name for each in blamed[0] for name in chain(*each.values())})
    raising = ""
    if [] in flags:
        advice = levels_advice(levels[flags.index([]) :])
        raising = f"ship only the levels that have these features: {advice}\nOr you can "
    # Dropping fewer flags is safer, so start at the first level that makes one of them harmless.
    start = next((index for index, each in enumerate(flags) if 0 < len(each) < len(flags[0])), 0)
    options = [levels_advice(levels[start:])] if start else []
    options += [f"--drop-flags={flag}" for flag in flags[start]]
    return StageError(
        Step("assemble", levels[0]),
        f"the project compiles all of its code with {' '.join(flags[0])}, which {levels[0]} lacks, "
        f'so on such a CPU it could die with "Illegal instruction". The files: {listed(files)}.\n'
        f"{explanation}You can {raising}remove flags: {' '.join(options)}\n"
        "Dropping a flag can change results; check them with compare-command.",
    )
