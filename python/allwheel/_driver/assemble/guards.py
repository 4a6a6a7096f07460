"""Tells a project with dispatch of its own from one that compiles everything above the level."""

from __future__ import annotations

from ..build.builder import LevelBuild, levels_advice
from ..output import StageError, Step
from .inventory import Binary, listed


def guarded_levels(binary: Binary, builds: list[LevelBuild]) -> list[str]:
    """Where all of the binary is above the level, so that only the project's own check makes it safe to load."""
    return [build.level.name for build in builds if _blamed(binary, build)]


def refuse_flags_on_everything(binaries: list[Binary], builds: list[LevelBuild]) -> None:
    ours = [each for each in binaries if each.kind in ("module", "library")]
    seen = [each for each in ours if builds[0].records.saw(each.lowest.build_id)]
    blamed_by_level: list[dict[str, list[str]]] = []
    for build in builds:
        each_binary = [_blamed(binary, build) for binary in seen]
        blamed: dict[str, list[str]] = {}
        for flag, files in (item for each in each_binary if all(each_binary) for item in each.items()):
            blamed[flag] = sorted({*blamed.get(flag, []), *files})
        blamed_by_level.append(blamed)
    if not blamed_by_level[0]:
        return

    flags = blamed_by_level[0]
    files = sorted({name for names in flags.values() for name in names})
    lowest = builds[0].level.name
    raise StageError(
        Step("assemble", lowest),
        f"the project compiles all of its code with {' '.join(flags)}, which {lowest} lacks, so on such a CPU it "
        f'could die with "Illegal instruction". The files: {listed(files)}.\n'
        + _ways_out([build.level.name for build in builds], [list(each) for each in blamed_by_level]),
    )


def _blamed(binary: Binary, build: LevelBuild) -> dict[str, list[str]]:
    elf = binary.builds.get(build.level.name)
    return build.records.wholly_above(elf.build_id) if elf else {}


def _ways_out(levels: list[str], flags_above: list[list[str]]) -> str:
    ways = []
    if [] in flags_above:
        start = flags_above.index([])
        ways.append(f"ship only the levels that have these features: {levels_advice(levels[start:])}")
    # Dropping fewer flags is safer, so start at the first level that makes one of them harmless.
    start = next((index for index, flags in enumerate(flags_above) if 0 < len(flags) < len(flags_above[0])), 0)
    options = [levels_advice(levels[start:])] if start else []
    options += [f"--drop-flags={flag}" for flag in flags_above[start]]
    ways.append(
        f"remove flags: {' '.join(options)}\nDropping a flag can change results; check them with compare-command."
    )
    return "You can " + "\nOr you can ".join(ways)
