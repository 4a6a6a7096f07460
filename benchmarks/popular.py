"""Builds much-used packages by name in the container, and prints a table of which ran a real suite.

usage: python -m benchmarks.popular [--again] [NAME ...]

What has built is not built again, so a run that was stopped goes on where it was. --again builds anew.
"""

import argparse
import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

from allwheel._cpu.levels import this_cpu

RESULTS = Path("build/popular")
PROJECTS = """
    aiohttp asyncpg brotli cffi charset-normalizer fonttools frozenlist greenlet httptools kiwisolver lxml lz4
    markupsafe msgpack multidict numpy orjson pillow psutil psycopg2 pynacl pyodbc pyyaml pyzmq regex shapely
    simplejson ujson wrapt xxhash yarl zstandard
""".split()  # noqa: SIM905
MAY_RUN_A_PART = {"aiohttp", "fonttools", "lxml", "numpy", "pillow"}
# Naming a level rules out a project's own floor, so these get the default levels.
HAVE_A_FLOOR = {"lxml", "numpy"}
WANTED_BUILDS, WANTED_SUITES, MOST_RECIPES = 30, 27, 14


def build(name):
    """Returns what `allwheel build --json` printed, and the seconds."""
    output, levels = RESULTS / name, this_cpu().levels
    shutil.rmtree(output, ignore_errors=True)
    output.mkdir(parents=True)
    command = [sys.executable, "-m", "allwheel", "build", name, "--runner=container", f"--output={output}"]
    command += [] if name in HAVE_A_FLOOR else [f"--levels={level.name}" for level in (levels[0], levels[-1])]
    start = time.monotonic()
    with (output / "build.log").open("wb") as log:
        done = subprocess.run([*command, "--json", "--verbose"], stdout=subprocess.PIPE, stderr=log, check=False)
    if not done.stdout:
        sys.exit(f"The build of {name} was interrupted. See {output / 'build.log'}, and run this again.")
    return {**json.loads(done.stdout), "seconds": round(time.monotonic() - start)}


def result_of(name, again):
    kept = RESULTS / f"{name}.json"
    if again or not kept.exists() or json.loads(kept.read_text())["failure"]:
        kept.write_text(json.dumps(build(name)))
    return json.loads(kept.read_text())


def judge_suite(name, report):
    """A real suite: twenty tests or more, or all that it has, and 80% of what passes on the reference."""
    if not report["tests_ran"]:
        return False, report["why_no_tests_ran"]
    passed = min(level["native"]["passed"] or 0 for level in report["levels"])
    if not report["found_tests"]:
        # A given command is strict, so nothing failed. Whether it is the whole suite cannot be told.
        return passed >= 20, f"{passed:,} passed, by its own command"
    judgement = report["found_tests"]["judgement"]
    on_reference, aside, unrun = (
        judgement["passed_on_reference"],
        sum(judgement["counts_set_aside"].values()),
        judgement["beyond_budget"],
    )
    is_enough = passed >= 20 or not (aside or unrun)
    # A test that never ran may pass on the reference.
    possible = on_reference + (0 if name in MAY_RUN_A_PART else unrun)
    notes = [f"{count:,} {what}" for count, what in ((aside, "set aside"), (unrun, "beyond the budget")) if count]
    return is_enough and passed >= 0.8 * possible, "; ".join([f"{passed:,} of {on_reference:,} passed", *notes])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--again", action="store_true")
    parser.add_argument("names", nargs="*", metavar="NAME")
    arguments = parser.parse_args()
    built = suites = recipes = 0
    print("| Project | Recipe | Real suite | Tests | Seconds |\n|---|---|---|---|---|", flush=True)
    for name in arguments.names or PROJECTS:
        result = result_of(name, arguments.again)
        if result["failure"]:
            cause = result["failure"]["cause"].partition("\n")[0][:300]
            print(f"| {name} | | no | FAILED: {cause} | {result['seconds']} |", flush=True)
            continue
        (report,) = result["reports"]
        is_real, tests = judge_suite(name, report)
        built, suites, recipes = built + 1, suites + is_real, recipes + bool(report["recipe"])
        cells = [f"{name} {report['version']}", "yes" if report["recipe"] else "", "yes" if is_real else "no", tests]
        print(f"| {' | '.join(cells)} | {result['seconds']} |", flush=True)
    print(f"\n{built} built, {suites} ran a real suite, {recipes} used a recipe. Wheels and logs are in {RESULTS}")
    is_short = built < WANTED_BUILDS or suites < WANTED_SUITES or recipes > MOST_RECIPES
    sys.exit(built < len(arguments.names) if arguments.names else is_short)


if __name__ == "__main__":
    main()
