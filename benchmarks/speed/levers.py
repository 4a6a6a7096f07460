"""Tries more compiler flags on top of this CPU's best level, and prints what each gains."""

from statistics import geometric_mean

from benchmarks.corpus import source_of
from benchmarks.speed import page
from benchmarks.speed.turns import seconds_of
from benchmarks.speed.wheels import FOLDER, NAMES, by_allwheel, compilers_with, install, report_of

from allwheel._cpu.levels import this_cpu

# The first changes nothing, and is what the others are measured against.
LEVERS = (
    "-pipe",
    "-mtune=znver3",
    "-mtune=icelake-server",
    "-mprefer-vector-width=256",
    "-O3",
    "-funroll-loops",
    "-flto",
    "-fno-semantic-interposition -fno-plt",
)


def effects(name):
    """For each lever, the speed and the binaries' size as multiples of those without it."""
    level, candidates, sizes = f"--levels={this_cpu().levels[-1].name}", {}, {}
    for number, flags in enumerate(LEVERS):
        output = FOLDER / name / f"lever{number}"
        wheel = by_allwheel(
            source_of(name), output, level, cache=FOLDER / "cache", **compilers_with(flags)
        ).wheel
        candidates[flags] = (install(name, output.name, wheel), "")
        sizes[flags] = report_of(wheel)["levels"][0]["size"]
    seconds = seconds_of(name, candidates)
    return {
        flags: (seconds[LEVERS[0]] / seconds[flags], sizes[flags] / sizes[LEVERS[0]])
        for flags in LEVERS[1:]
    }


def main():
    measured, rows = [effects(name) for name in NAMES], []
    for flags in LEVERS[1:]:
        gains, sizes = zip(*(each[flags] for each in measured), strict=True)
        rows.append(
            [
                f"`{flags}`",
                *(f"{ratio:.2f}" for ratio in (*gains, *map(geometric_mean, (gains, sizes)))),
            ]
        )
    print(page.table(["Speed, without it = 1", *NAMES, "Mean", "Size, mean"], rows))


if __name__ == "__main__":
    main()
