"""Tells a project with dispatch of its own from one that compiles everything above the level."""

from __future__ import annotations

from ..build.builder import LevelWheel
from ..output import StageError, Step, levels_advice, listed
from .inventory import Compiled


def guarded_levels(binary: Compiled, wheels: list[LevelWheel]) -> list[str]:
    """Where all of the binary is above the level, so that only the project's own check makes it safe to load."""
    return [wheel.level.name for wheel in wheels if _blamed(binary, wheel)]


def seen_binaries(binaries: list[Compiled], wheel: LevelWheel) -> list[Compiled]:
    """The project's own, where the shim saw them linked."""
    return [
        each
        for each in binaries
        if each.is_own and wheel.records.saw(each.by_level[wheel.level.name].build_id)
    ]


def flags_on_everything(
    binaries: list[Compiled], wheels: list[LevelWheel]
) -> list[dict[str, list[str]]]:
    """For each level: if all code was compiled above it, the flags to blame, with their files."""
    seen = seen_binaries(binaries, wheels[0])
    blamed_by_level: list[dict[str, list[str]]] = []
    for wheel in wheels:
        each_binary = [_blamed(binary, wheel) for binary in seen]
        blamed: dict[str, list[str]] = {}
        for flag, files in (
            item for each in each_binary if all(each_binary) for item in each.items()
        ):
            blamed[flag] = sorted({*blamed.get(flag, []), *files})
        blamed_by_level.append(blamed)
    return blamed_by_level


def refuse_flags_on_everything(
    binaries: list[Compiled], wheels: list[LevelWheel], explanation: str
) -> None:
    blamed_by_level = flags_on_everything(binaries, wheels)
    if not blamed_by_level[0]:
        return

    flags = blamed_by_level[0]
    files = sorted({name for names in flags.values() for name in names})
    lowest = wheels[0].level.name
    raise StageError(
        Step("assemble", lowest),
        f"the project compiles all of its code with {' '.join(flags)}, which {lowest} lacks, so on"
        " such a CPU it "
        f'could die with "Illegal instruction". The files: {listed(files)}.\n{explanation}'
        + _remedies(
            [wheel.level.name for wheel in wheels], [list(each) for each in blamed_by_level]
        ),
    )


def _blamed(binary: Compiled, wheel: LevelWheel) -> dict[str, list[str]]:
    elf = binary.by_level.get(wheel.level.name)
    return wheel.records.wholly_above(elf.build_id) if elf else {}


def _remedies(levels: list[str], flags_above: list[list[str]]) -> str:
    remedies = []
    if [] in flags_above:
        start = flags_above.index([])
        remedies.append(
            f"ship only the levels that have these features: {levels_advice(levels[start:])}"
        )
    # Dropping fewer flags is safer, so start at the first level that makes one of them harmless.
    start = next(
        (index for index, flags in enumerate(flags_above) if 0 < len(flags) < len(flags_above[0])),
        0,
    )
    options = [levels_advice(levels[start:])] if start else []
    options += [f"--drop-flags={flag}" for flag in flags_above[start]]
    remedies.append(
        f"remove flags: {' '.join(options)}\nDropping a flag can change results; check them with"
        " compare-command."
    )
    return "You can " + "\nOr you can ".join(remedies)
