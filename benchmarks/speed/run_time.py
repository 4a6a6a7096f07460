"""The speed of our wheels, and the cost of importing through a forwarder."""

import statistics

from benchmarks.corpus import source_of
from benchmarks.speed.turns import seconds_of
from benchmarks.speed.wheels import FOLDER, PUBLISHED, by_pip, install, quietly, report_of, tuned

from allwheel._cpu.levels import this_cpu

_IMPORT = """
import _imp, _frozen_importlib as bootstrap, sys, time
# The module's init would import it, which takes ten times as long as all the rest.
import collections.abc
spec = bootstrap.ModuleSpec("bitarray._bitarray", None, origin=sys.argv[1])
start = time.perf_counter()
try:
    _imp.create_dynamic(spec)
finally:
    print(time.perf_counter() - start)
"""


def slow_builds(name):
    """Those whose build time is not measured."""
    return {
        "native": by_pip(source_of(name), FOLDER / name / "native", "-march=native -g0").wheel,
        "timed": tuned(name, "timed"),
        "pgo": tuned(name, "pgo", "--pgo"),
    }


def speeds(name, wheels):
    """Each candidate's seconds, and the levels that timing kept."""
    candidates = {
        kind: (install(name, kind, wheel), "") for kind, wheel in wheels.items() if kind != "plain"
    }
    if name in PUBLISHED:
        candidates["published"] = (install(name, "published"), "")
    levels = [level.name for level in this_cpu().levels]
    candidates |= {level: (candidates["default"][0], level) for level in levels[:-1]}
    seconds = seconds_of(name, candidates)
    seconds[levels[-1]] = seconds["default"]
    kept = [level["name"] for level in report_of(wheels["timed"])["levels"]]
    return {"seconds": seconds, "levels": levels, "kept": kept}


def import_cost(wheels):
    """Extra milliseconds to import bitarray's main module: medians of 300 new processes."""
    pythons = {kind: install("bitarray", kind, wheels[kind]) for kind in ("plain", "default")}
    times = {kind: [] for kind in pythons}
    for _ in range(300):
        for kind, python in pythons.items():
            (module,) = python.parents[1].glob("lib/*/site-packages/bitarray/_bitarray.*.so")
            times[kind].append(float(quietly(python, "-I", "-S", "-c", _IMPORT, module)))
    return 1000 * (statistics.median(times["default"]) - statistics.median(times["plain"]))
