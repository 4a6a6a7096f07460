"""Tries more compiler flags on top of this CPU's best level, and rewrites their table in docs/speed.md."""

from statistics import geometric_mean

from benchmarks.corpus import source_of
from benchmarks.speed import page
from benchmarks.speed.turns import seconds_of
from benchmarks.speed.wheels import FOLDER, NAMES, by_allwheel, compilers_with, install

from allwheel._levels import this_cpu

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


def gains(name):
    level, candidates = f"--levels={this_cpu().levels[-1].name}", {}
    for number, flags in enumerate(LEVERS):
        output = FOLDER / name / f"lever{number}"
        wheel = by_allwheel(source_of(name), output, level, cache=FOLDER / "cache", **compilers_with(flags)).wheel
        candidates[flags] = (install(name, output.name, wheel), "")
    seconds = seconds_of(name, candidates)
    return {flags: seconds[LEVERS[0]] / seconds[flags] for flags in LEVERS[1:]}


def main():
    measured = [gains(name) for name in NAMES]
    ratios = {flags: [each[flags] for each in measured] for flags in LEVERS[1:]}
    rows = [
        [f"`{flags}`", *(f"{ratio:.2f}" for ratio in [*each, geometric_mean(each)])] for flags, each in ratios.items()
    ]
    text = page.table(["Speed, without it = 1", *NAMES, "Mean"], rows)
    print(text)
    page.replace_section("levers", text)


if __name__ == "__main__":
    main()
