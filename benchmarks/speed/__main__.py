"""Measures what CPU levels gain and cost, and rewrites that part of docs/measurements.md.

Run it on an idle x86-64 machine. With --keep, the wheels whose build is not timed are taken from
the last run.
"""

import json
import os
import platform
import sys

from benchmarks.speed import build_cost, page, run_time
from benchmarks.speed.wheels import FOLDER, NAMES, quietly

from allwheel._cpu.levels import this_cpu


def other_wheels(name):
    kept = {
        kind: next((FOLDER / name / kind).glob("*.whl"), None)
        for kind in ("native", "timed", "pgo")
    }
    return kept if "--keep" in sys.argv and all(kept.values()) else run_time.slow_builds(name)


def main():
    cpu, gcc = this_cpu(), quietly("gcc", "-dumpfullversion").strip()
    machine = (
        f"{cpu.model} ({cpu.levels[-1].name}), {os.cpu_count()} cores, GCC {gcc}, CPython"
        f" {platform.python_version()}"
    )
    results = {"machine": machine, "projects": {}}
    for name in NAMES:
        print(f"== {name}", flush=True)
        wheels = other_wheels(name)
        costs, ordinary = build_cost.on_the_host(name)
        costs["container"] = build_cost.in_a_container(name)
        results["projects"][name] = costs | run_time.speeds(name, wheels | ordinary)
        print(json.dumps(results["projects"][name]), flush=True)
        if name == "bitarray":
            results["import"] = run_time.import_cost(ordinary)
    results["many files"] = build_cost.many_files()
    results |= {f"{size} MB": build_cost.assembling(size) for size in (30, 300)}
    (FOLDER / "results.json").write_text(json.dumps(results, indent=1))
    print(page.figures(results))
    page.replace_section("speed", page.for_the_manual(results))


main()
