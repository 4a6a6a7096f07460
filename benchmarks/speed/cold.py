"""What a cold build of three levels costs on the host, as a multiple of one `pip wheel`.

Verification is counted.

usage: python -m benchmarks.speed.cold [NAME ...]      on an idle machine
"""

import sys
import time
from statistics import geometric_mean

from benchmarks.corpus import source_of
from benchmarks.speed import page
from benchmarks.speed.wheels import FOLDER, NAMES, by_allwheel, by_pip, emptied, report_of

from allwheel._cpu.levels import levels_of, this_cpu

ROUNDS = 2
LEVELS = [f"--levels={level.name}" for level in levels_of("x86_64")[:3]]


def one_round(name):
    folder, source = FOLDER / name, source_of(name)
    plain = by_pip(source, folder / "plain").seconds
    start = time.monotonic()
    wheel = by_allwheel(source, folder / "three", *LEVELS, cache=emptied(folder / "cache")).wheel
    return plain, time.monotonic() - start, report_of(wheel)["seconds"]


def main(names):
    rows, ratios = [], []
    for name in names or NAMES:
        rounds = [one_round(name) for _ in range(ROUNDS)]
        plain, (_, ours, stages) = (
            min(each[0] for each in rounds),
            min(rounds, key=lambda each: each[1]),
        )
        ratios.append(ours / plain)
        rest = [stages["compile"], ours - stages["compile"]]
        rows.append([name, *(f"{seconds:.1f}" for seconds in (plain, *rest)), f"{ratios[-1]:.2f}"])
        print(name, stages, file=sys.stderr, flush=True)
    rows.append(["Mean", "", "", "", f"{geometric_mean(ratios):.2f}"])
    head = ["Project", "`pip wheel`, seconds", "Compile, s", "All else, s", "Allwheel, ratio"]
    machine = f"Measured on {this_cpu().model}, the better of {ROUNDS} alternating runs."
    print(machine, page.table(head, rows), sep="\n\n")
    if not names:
        ratios_only = page.select(head, rows, [*head[:2], head[-1]])
        page.replace_section("cold", f"{machine}\n\n{ratios_only}")


if __name__ == "__main__":
    main(sys.argv[1:])
