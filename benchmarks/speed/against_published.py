"""Times our wheels of numeric packages against the published ones, on an idle x86-64 machine.

usage: python -m benchmarks.speed.against_published [--tune] [--reorder-math] [NAME ...]

Each package is built by name in a container, on the lowest level and this CPU's best. Finished
builds and timings are kept in build/bench, so a run that was stopped goes on where it was. Without
names, it rewrites its part of docs/measurements.md.
"""

import argparse
import json
import shutil
import sys

from benchmarks.speed import page
from benchmarks.speed.turns import seconds_of
from benchmarks.speed.wheels import (
    COMPILE_TIME,
    FOLDER,
    NUMERIC,
    PINS,
    WORKLOAD_FILES,
    WORKLOADS,
    emptied,
    install,
    quietly,
    report_of,
)

from allwheel._cpu.levels import this_cpu
from allwheel._model.target import this_python

HEADINGS = {"default": "Defaults", "tune": "`tune`", "reorder-math": "`reorder-math`"}
# A search takes long, so each is made only where there is a question for it to answer.
PACKAGES = {
    "default": (*COMPILE_TIME, *NUMERIC),
    "tune": NUMERIC,
    "reorder-math": ("scikit-learn", "bottleneck"),
}


def flags_for(name, kind):
    """Only reordered arithmetic needs the project's tests, as it does not ship without them."""
    no_tests = ["--test-command=", "--no-find-tests"]
    if kind == "default":
        return no_tests
    workload = emptied(FOLDER / name / "workload")
    for file in WORKLOAD_FILES:
        shutil.copy(file, workload)
    return [
        "--tune",
        f"--workload={workload}",
        f"--benchmark-command=python {WORKLOADS.name} {name} train",
        "--benchmark-requires=numpy",
        *(no_tests if kind == "tune" else ["--reorder-math"]),
    ]


def wheel_of(name, kind):
    output, levels = FOLDER / name / f"by-name-{kind}", this_cpu().levels
    if not any(output.glob("*.report.json")):
        print(f"== {name}: {kind}", file=sys.stderr, flush=True)
        quietly(
            *(sys.executable, "-m", "allwheel", "build", f"{name}=={PINS[name]['version']}"),
            *(f"--levels={level.name}" for level in (levels[0], levels[-1])),
            *("--runner=container", f"--output={emptied(output)}", *flags_for(name, kind)),
        )
    return next(output.glob("*.whl"))


def gains_of(name, kinds):
    """Each kind of build's speed over the published wheel's, from one interleaved run."""
    wheels = {kind: wheel_of(name, kind) for kind in kinds}
    kept = FOLDER / name / f"seconds-{'+'.join(kinds)}.json"
    built_at = max(wheel.stat().st_mtime for wheel in wheels.values())
    if not kept.exists() or kept.stat().st_mtime < built_at:
        print(f"== {name}: timing", file=sys.stderr, flush=True)
        candidates = {
            kind: (install(name, kind, wheel), "")
            for kind, wheel in {**wheels, "published": None}.items()
        }
        kept.write_text(json.dumps(seconds_of(name, candidates)))
    seconds = json.loads(kept.read_text())
    return {kind: seconds["published"] / seconds[kind] for kind in kinds}


def cell(name, kind, gains):
    """A gain, with what the search shipped for it."""
    if kind not in gains:
        return ""
    tuning = report_of(wheel_of(name, kind))["tuning"]
    shipped = f" ({'+'.join(tuning['shipped']) or 'untuned'})" if tuning else ""
    return f"{gains[kind]:.2f}{shipped}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for kind in ("tune", "reorder-math"):
        parser.add_argument(f"--{kind}", dest="kinds", action="append_const", const=kind)
    parser.add_argument("--no-timing", action="store_true", help="only build the wheels")
    parser.add_argument("names", nargs="*", metavar="NAME")
    arguments = parser.parse_args()
    kinds, known = ["default", *(arguments.kinds or [])], PACKAGES["default"]
    if unknown := set(arguments.names) - set(known):
        parser.error(f"{min(unknown)} is not among {', '.join(known)}")
    wanted = {
        name: [kind for kind in kinds if name in PACKAGES[kind]]
        for name in arguments.names or known
    }
    if arguments.no_timing:
        print(*(wheel_of(name, kind) for name in wanted for kind in wanted[name]), sep="\n")
        return
    rows = []
    for name in wanted:
        gains = gains_of(name, wanted[name])
        rows.append([name, *(cell(name, kind, gains) for kind in kinds)])
    cpu = this_cpu()
    machine = f"Measured on {cpu.model} ({cpu.levels[-1].name}), CPython {this_python()}."
    table = page.table(["Speed, published = 1", *map(HEADINGS.get, kinds)], rows)
    print(machine, table, sep="\n\n")
    if not arguments.names:
        page.replace_section("published", f"{machine}\n\n{table}")


if __name__ == "__main__":
    main()
